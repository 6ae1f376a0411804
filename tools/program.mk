# SPDX-License-Identifier: GPL-2.0
#
# Builds $(PROGRAM) from all the C files of a tool's directory, and those of lib/
# that $(SHARED) names. With it are installed the directory's manual pages, its
# completion $(PROGRAM).bash, and its systemd units *.service.in, in which @BINDIR@
# stands for the program's place.

PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
UAPI := ../../include/uapi
TO := $(DESTDIR)$(PREFIX)

.PHONY: all install uninstall clean

all: $(PROGRAM)

$(PROGRAM): $(wildcard *.[ch] $(UAPI)/rdma/*.h $(SHARED:%=../lib/%.[ch]))
	$(CC) -std=gnu11 -Wall -Wextra -D_GNU_SOURCE -I$(UAPI) -I../lib $(CPPFLAGS) $(CFLAGS) \
		$(LDFLAGS) -o $@ $(filter %.c,$^) $(LDLIBS)

section-of = $(TO)/share/man/man$(subst .,,$(suffix $(1)))

define install-page
install -D -m 644 -t "$(call section-of,$(1))" $(1)

endef

define install-unit
install -D -m 644 $(1).in "$(TO)/lib/systemd/system/$(1)"
sed -i 's|@BINDIR@|$(PREFIX)/bin|' "$(TO)/lib/systemd/system/$(1)"

endef

install:
ifneq ($(wildcard $(PROGRAM)),)
	install -D -t "$(TO)/bin" $(PROGRAM)
	$(foreach page,$(wildcard *.[1-8]),$(call install-page,$(page)))
	$(foreach unit,$(basename $(wildcard *.service.in)),$(call install-unit,$(unit)))
	$(if $(wildcard $(PROGRAM).bash),install -D -m 644 $(PROGRAM).bash \
		"$(TO)/share/bash-completion/completions/$(PROGRAM)")
endif

uninstall:
	$(RM) "$(TO)/bin/$(PROGRAM)" "$(TO)/share/bash-completion/completions/$(PROGRAM)" \
		$(foreach page,$(wildcard *.[1-8]),"$(call section-of,$(page))/$(page)") \
		$(patsubst %.in,"$(TO)/lib/systemd/system/%",$(wildcard *.service.in))

clean:
	$(RM) $(PROGRAM)
