# SPDX-License-Identifier: GPL-2.0

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
export PREFIX DESTDIR

DRIVER := drivers/infiniband/sw/skiff
SELFTESTS := tools/testing/selftests/skiff
RELEASE = $(shell sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' $(KDIR)/include/generated/utsrelease.h)

.PHONY: modules headers tools selftests install clean

modules: headers
ifneq ($(wildcard $(DRIVER)/Kbuild $(DRIVER)/Makefile),)
	$(MAKE) -C $(KDIR) M=$(CURDIR)/$(DRIVER) CONFIG_RDMA_SKIFF=m modules
endif

headers:
	@test -e $(KDIR)/Makefile || { \
		echo "No kernel headers in $(KDIR). Set KDIR, or install them:"; \
		echo "  apt install linux-headers-$$(uname -r)    (Debian, Ubuntu)"; \
		echo "  dnf install kernel-devel-$$(uname -r)     (Fedora, RHEL)"; \
		exit 1; } >&2

tools:
	$(MAKE) -C tools

selftests:
ifneq ($(wildcard $(SELFTESTS)/Makefile),)
	$(MAKE) -C $(SELFTESTS)
endif

install:
ifneq ($(wildcard $(DRIVER)/rdma_skiff.ko),)
	install -D -m 644 -t $(DESTDIR)/lib/modules/$(RELEASE)/updates $(DRIVER)/rdma_skiff.ko
	$(if $(DESTDIR),,depmod $(RELEASE))
endif
	$(MAKE) -C tools install
