# SPDX-License-Identifier: GPL-2.0

PROGRAM := skiffctl
LDLIBS += -lmnl -libverbs -lrdmacm

include ../program.mk
