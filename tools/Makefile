# SPDX-License-Identifier: GPL-2.0
#
# Every directory here that has a Makefile is a tool. Its install target
# installs what has been built, under $(DESTDIR)$(PREFIX), and builds nothing.

PREFIX ?= /usr/local
export PREFIX DESTDIR

TOOLS := $(patsubst %/Makefile,%,$(wildcard */Makefile))

.PHONY: all install uninstall clean $(TOOLS)

# The provider needs the source of rdma-core, so it is built only when asked for.
all: $(filter-out provider,$(TOOLS))

install uninstall clean: $(TOOLS)

$(TOOLS):
	$(MAKE) -C $@ $(MAKECMDGOALS)
