# SPDX-License-Identifier: GPL-2.0

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
export PREFIX DESTDIR

DRIVER := drivers/infiniband/sw/skiff
SELFTESTS := tools/testing/selftests/skiff
MODULE := $(DRIVER)/rdma_skiff.ko
# The kernel that the module was built for.
RELEASE = $(shell tr '\0' '\n' <$(MODULE) | LC_ALL=C sed -n 's/^vermagic=\([^ ]*\).*/\1/p')

.PHONY: modules headers tools selftests install clean demo demo-ipoib shell lint test soak bench python3 help

modules: headers
	$(MAKE) -C $(KDIR) M=$(CURDIR)/$(DRIVER) CONFIG_RDMA_SKIFF=m modules

headers:
	@test -e $(KDIR)/Makefile || { \
		echo "No kernel headers in $(KDIR). Set KDIR, or install them:"; \
		echo "  apt install linux-headers-$$(uname -r)    (Debian, Ubuntu)"; \
		echo "  dnf install kernel-devel-$$(uname -r)     (Fedora, RHEL)"; \
		exit 1; } >&2

tools:
	$(MAKE) -C tools

selftests:
	$(MAKE) -C $(SELFTESTS)

install:
ifneq ($(wildcard $(MODULE)),)
	install -D -m 644 -t $(DESTDIR)/lib/modules/$(RELEASE)/updates $(MODULE)
	$(if $(DESTDIR),,depmod $(RELEASE))
endif
	$(MAKE) -C tools install

# Kbuild's own "clean" would need the headers of some kernel.
clean:
	find drivers -type f \( -name '*.o' -o -name '*.ko' -o -name '*.mod' -o -name '*.mod.c' -o \
		-name '.*.cmd' -o -name '.*.d' -o -name Module.symvers -o -name modules.order \) -delete
	$(MAKE) -C tools clean
	$(MAKE) -C $(SELFTESTS) clean

# The rest runs in QEMU guests, never on this machine: see Documentation/testing.rst.

demo demo-ipoib shell lint test bench: python3

python3:
	@command -v python3 >/dev/null || { \
		echo "Installing on this machine: python3"; \
		sudo=$$(test $$(id -u) = 0 || echo sudo); \
		$$sudo apt-get update && $$sudo apt-get install -y --no-install-recommends python3; }

demo:
	@scripts/rig run --pair -- scripts/guest/demo

demo-ipoib:
	@scripts/rig run --pair -- scripts/guest/demo-ipoib

shell:
	@scripts/rig shell --cpus 2 --nic virtio

lint:
	@scripts/rig lint $(FILES)

test:
	@scripts/rig test --lint $(TESTS)

soak:
	@scripts/rig soak $(TESTS)

bench:
	@scripts/rig bench $(SECTIONS)

help:
	@echo 'make [KDIR=DIR]  build rdma_skiff.ko for the running kernel, or the one in DIR'
	@echo 'make tools       build the programs'
	@echo 'make install     install what has been built (DESTDIR, PREFIX)'
	@echo 'make clean       remove it'
	@echo 'make demo        run perftest between two guests'
	@echo 'make demo-ipoib  run OpenSM and IPoIB between two guests'
	@echo 'make shell       a prompt in a guest'
	@echo 'make lint        run the linters (FILES=...)'
	@echo 'make test        the linters, KUnit and the selftests, on both kernels (TESTS=...)'
	@echo 'make soak        the tests at length, under KASAN, lockdep and kmemleak (TESTS=...)'
	@echo 'make bench       compare skiff, rxe and TCP (SECTIONS=...)'
