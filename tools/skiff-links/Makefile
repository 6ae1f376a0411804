# SPDX-License-Identifier: GPL-2.0

PROGRAM := skiff-links
override CPPFLAGS += -Wno-unused-parameter
LDLIBS += -lsystemd

include ../program.mk
