# SPDX-License-Identifier: GPL-2.0
#
# The provider, and its example. RDMA_CORE names a source tree of the installed
# rdma-core; without it, apt fetches one. Its headers are kept in HEADER_CACHE.

CFLAGS ?= -O2 -g
HEADER_CACHE ?= $(CURDIR)/rdma-core
# libibverbs looks for providers here, whatever PREFIX is.
PROVIDER_DIR ?= $(dir $(realpath $(shell $(CC) -print-file-name=libibverbs.so)))libibverbs

UAPI := ../../include/uapi
SOURCES := ah.c builder.c cq.c device.c memory.c post.c qp.c ring.c srq.c xrcd.c
COMPILE = $(CC) -std=gnu11 -Wall -Wextra -Wno-unused-parameter -D_GNU_SOURCE $(CPPFLAGS) \
	  $(CFLAGS) $(LDFLAGS)
BUILT := $(wildcard libskiff-rdmav*.so)

.PHONY: all library install uninstall clean

all: shared-region
	headers=$$(CC='$(CC)' ./rdma-headers '$(HEADER_CACHE)' $(RDMA_CORE)) && \
		$(MAKE) HEADERS="$$headers" library

ifdef HEADERS
LIBRARY := libskiff-rdmav$(file <$(HEADERS)/private-abi).so

library: $(LIBRARY)

$(LIBRARY): $(SOURCES) $(wildcard *.h) $(UAPI)/rdma/skiff_verbs.h $(HEADERS)/config.h
	$(RM) $(BUILT)
	$(COMPILE) -shared -fPIC -fvisibility=hidden -fno-strict-aliasing -Wl,-z,defs \
		-I$(UAPI) -isystem $(HEADERS) -o $@ $(SOURCES) -libverbs -ldl -pthread
endif

shared-region: shared-region.c
	$(COMPILE) -o $@ $< -libverbs

# A staged installation leaves it to its package to turn the provider on and off.
install:
ifneq ($(BUILT),)
	install -D -m 644 -t $(DESTDIR)$(PROVIDER_DIR) $(BUILT)
	$(if $(DESTDIR),,./activate on)
endif

uninstall:
	$(if $(DESTDIR),,./activate off)
	$(RM) $(DESTDIR)$(PROVIDER_DIR)/libskiff-rdmav*.so

clean:
	$(RM) -r $(BUILT) shared-region rdma-core
