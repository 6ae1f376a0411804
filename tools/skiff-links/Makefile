# SPDX-License-Identifier: GPL-2.0

PROGRAM := skiff-links
SHARED := tlshd
override CPPFLAGS += -Wno-unused-parameter
LDLIBS += -lsystemd

include ../program.mk
