# SPDX-License-Identifier: GPL-2.0

PREFIX ?= /usr/local
RULES := 60-rdma-skiff-name.rules
TO := $(DESTDIR)$(PREFIX)/lib/udev/rules.d

.PHONY: all install uninstall clean

all clean:

install:
	install -D -m 644 -t "$(TO)" $(RULES)

uninstall:
	$(RM) "$(TO)/$(RULES)"
