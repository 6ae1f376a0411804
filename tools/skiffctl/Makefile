# SPDX-License-Identifier: GPL-2.0

PROGRAM := skiffctl
LDLIBS += -lmnl

include ../program.mk
