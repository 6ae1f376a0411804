# SPDX-License-Identifier: GPL-2.0

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
CONFIG_RDMA_SKIFF_IB ?= y
CONFIG_RDMA_SKIFF_TCP ?= y
export PREFIX DESTDIR
override RDMA_CORE := $(abspath $(RDMA_CORE))

DRIVER := drivers/infiniband/sw/skiff
SELFTESTS := tools/testing/selftests/skiff
MODULE := $(DRIVER)/rdma_skiff.ko
AS_RXE := $(DRIVER)-as-rxe/rdma_rxe.ko
# The kernel that a module was built for.
release-of = $(shell tr '\0' '\n' <$(1) | LC_ALL=C sed -n 's/^vermagic=\([^ ]*\).*/\1/p')
RELEASE = $(call release-of,$(MODULE))

# What gets installed, and the headers that it needs.
PROGRAMS := skiffctl skiff-links skiff-switch
PROGRAM_HEADERS := gnutls/gnutls.h infiniband/umad_sm.h libmnl/libmnl.h rdma/rdma_cma.h \
	systemd/sd-device.h

.PHONY: all modules headers programs provider tools selftests install uninstall deb clean help
.PHONY: as-rxe install-as-rxe uninstall-as-rxe
.PHONY: demo demo-ipoib shell netlink docs lint check test test-install test-ports soak bench python3

# The module is of use without the programs.
all: modules
	@if $(CC) $(CPPFLAGS) -E $(PROGRAM_HEADERS:%=-include %) -xc /dev/null >/dev/null 2>&1; then \
		$(MAKE) programs; \
	else \
		echo "Built the module alone. For $(PROGRAMS), install these and make again:"; \
		echo "  apt install libc6-dev libgnutls28-dev libibumad-dev libmnl-dev librdmacm-dev libsystemd-dev  (Debian, Ubuntu)"; \
		echo "  dnf install gnutls-devel libmnl-devel rdma-core-devel systemd-devel  (Fedora, RHEL)"; \
	fi

modules: headers
	$(MAKE) -C $(KDIR) M=$(CURDIR)/$(DRIVER) CONFIG_RDMA_SKIFF=m \
		CONFIG_RDMA_SKIFF_IB=$(CONFIG_RDMA_SKIFF_IB) \
		CONFIG_RDMA_SKIFF_TCP=$(CONFIG_RDMA_SKIFF_TCP) modules

as-rxe: headers
	$(MAKE) -C $(KDIR) M=$(CURDIR)/$(DRIVER)-as-rxe modules

headers:
	@test -e $(KDIR)/Makefile || { \
		echo "No kernel headers in $(KDIR). Set KDIR, or install them:"; \
		echo "  apt install linux-headers-$$(uname -r)    (Debian, Ubuntu)"; \
		echo "  dnf install kernel-devel-$$(uname -r)     (Fedora, RHEL)"; \
		exit 1; } >&2

programs:
	$(MAKE) -C tools TOOLS="$(PROGRAMS)"

provider:
	$(MAKE) -C tools/provider RDMA_CORE=$(RDMA_CORE)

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

# A directory of its own tells it from an rxe that someone has built and put in updates/.
install-as-rxe:
	@test -e $(AS_RXE) || { echo 'Run "make as-rxe" first.' >&2; exit 1; }
	install -D -m 644 -t $(DESTDIR)/lib/modules/$(call release-of,$(AS_RXE))/updates/skiff-as-rxe \
		$(AS_RXE)
	$(if $(DESTDIR),,depmod $(call release-of,$(AS_RXE)))

uninstall-as-rxe:
	for dir in $(wildcard $(DESTDIR)/lib/modules/*/updates/skiff-as-rxe); do \
		rm -r $$dir $(if $(DESTDIR),,&& depmod $$(basename $${dir%/updates/*})) || exit; \
	done

uninstall: uninstall-as-rxe
	$(MAKE) -C tools uninstall
	for module in $(wildcard $(DESTDIR)/lib/modules/*/updates/$(notdir $(MODULE))); do \
		rm $$module $(if $(DESTDIR),,&& depmod $$(basename $${module%/updates/*})) || exit; \
	done

deb:
	@RDMA_CORE=$(RDMA_CORE) scripts/package/deb

# Kbuild's own "clean" would need the headers of some kernel.
clean:
	find drivers -type f \( -name '*.o' -o -name '*.ko' -o -name '*.mod' -o -name '*.mod.c' -o \
		-name '.*.cmd' -o -name '.*.d' -o -name Module.symvers -o -name modules.order \) -delete
	$(RM) -r html
	$(MAKE) -C tools clean
	$(MAKE) -C $(SELFTESTS) clean

# The rest runs in QEMU guests, never on this machine: see Documentation/testing.rst.

demo-ipoib netlink docs lint check test test-install test-ports soak bench: python3

python3:
	@command -v python3 >/dev/null || { \
		echo "Installing on this machine: python3"; \
		sudo=$$(test $$(id -u) = 0 || echo sudo); \
		log=$$(mktemp --tmpdir skiff-apt.XXXXXX); \
		{ $$sudo apt-get update && $$sudo apt-get install -y --no-install-recommends python3; \
		} >$$log 2>&1 || { tail $$log; exit 1; }; }

demo:
	@scripts/demo

demo-ipoib:
	@scripts/rig run --pair -- scripts/guest/demo-ipoib

shell:
	@tools/skiff-run/skiff-run --nodes 2

netlink:
	@scripts/rig chroot -- scripts/guest/netlink-gen

docs:
	@scripts/rig chroot -- scripts/guest/docs html
	@echo "The manual is in html/index.html."

lint:
	@scripts/rig lint $(FILES)

check:
	@scripts/rig test --lint --kernel 7.3 kunit "single verbs.sh"

test:
	@scripts/rig test --lint $(TESTS)

test-install:
	@scripts/rig install

test-ports:
	@scripts/rig ports

soak:
	@scripts/rig soak $(LENGTH:%=--env LENGTH=%) $(LEAKS:%=--env LEAKS=%) $(TESTS)

bench:
	@scripts/rig bench $(SECTIONS)

help:
	@echo 'make [KDIR=DIR]  build the programs, and the module for the running kernel or that in DIR'
	@echo 'make modules     only the module; likewise "make programs"'
	@echo 'make provider    build our rdma-core provider (RDMA_CORE=DIR)'
	@echo 'make tools       the programs, and those of the benchmark'
	@echo 'make selftests   the programs and the module that the selftests use'
	@echo 'make install     install what has been built (DESTDIR, PREFIX)'
	@echo 'make uninstall   remove all that "make install" can install (DESTDIR, PREFIX)'
	@echo 'make as-rxe      build a module that puts skiff in place of rxe (KDIR)'
	@echo 'make install-as-rxe  install it, as "make install" never does; likewise uninstall-as-rxe'
	@echo 'make deb         build Debian packages, in packages/'
	@echo 'make clean       remove what has been built'
	@echo 'make demo        run perftest on skiff and on rxe, in a guest'
	@echo 'make demo-ipoib  run OpenSM and IPoIB between two guests'
	@echo 'make shell       a prompt in a guest with two nodes'
	@echo 'make netlink     generate the netlink code from Documentation/netlink/specs'
	@echo 'make docs        build the manual, in html/'
	@echo 'make lint        run the linters (FILES=...)'
	@echo 'make check       the linters, KUnit and the verbs tests, on one kernel'
	@echo 'make test        the linters, KUnit and the selftests, across two kernels (TESTS=...)'
	@echo 'make test-install  install on a clean guest, from packages and from source'
	@echo 'make test-ports  build in kernel trees for other machines, and test on arm64'
	@echo 'make soak        the tests at length, under the checkers (TESTS=, LENGTH=, LEAKS=all)'
	@echo 'make bench       compare skiff, rxe and TCP (SECTIONS=...)'
