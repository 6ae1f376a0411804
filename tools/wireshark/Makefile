# SPDX-License-Identifier: GPL-2.0

PREFIX ?= /usr/local
TO := $(DESTDIR)$(PREFIX)/share/skiff

.PHONY: all install uninstall clean

all clean:

install:
	install -D -m 644 -t "$(TO)" skiff.lua

uninstall:
	$(RM) "$(TO)/skiff.lua"
	if [ -d "$(TO)" ]; then rmdir --ignore-fail-on-non-empty "$(TO)"; fi
