# SPDX-License-Identifier: GPL-2.0

PROGRAM := skiffctl
SHARED := tlshd
LDLIBS += -lgnutls -lmnl -libverbs -lrdmacm

include ../program.mk
