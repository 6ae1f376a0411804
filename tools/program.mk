# SPDX-License-Identifier: GPL-2.0
#
# Builds $(PROGRAM) from all the C files of a tool's directory.

PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
UAPI := ../../include/uapi

.PHONY: all install clean

all: $(PROGRAM)

$(PROGRAM): $(wildcard *.[ch] $(UAPI)/rdma/*.h)
	$(CC) -std=gnu11 -Wall -Wextra -D_GNU_SOURCE -I$(UAPI) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $(filter %.c,$^) $(LDLIBS)

install:
	$(if $(wildcard $(PROGRAM)),install -D -t $(DESTDIR)$(PREFIX)/bin $(PROGRAM))

clean:
	$(RM) $(PROGRAM)
