# SPDX-License-Identifier: GPL-2.0

PROGRAM := skiff-switch

include ../program.mk
