# SPDX-License-Identifier: GPL-2.0

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra
LDLIBS := -lrdmacm -libverbs

all: cost

# The benchmark runs from the source tree.
install:

clean:
	$(RM) cost

.PHONY: all install clean
