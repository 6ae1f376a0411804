# SPDX-License-Identifier: GPL-2.0
#
# The Makefile of this directory in a kernel tree.

TEST_PROGS := $(filter-out lib.sh,$(sort $(wildcard *.sh)))
TEST_FILES := lib.sh boot ib lib pyverbs wire
EXTRA_CLEAN = $(OUTPUT)/include

include ../lib.mk

# The tests find what is built in these subdirectories, but lib.mk would install it flat.
PROGRAM_DIRS := programs stress verbs
MODULE_DIRS := consumer roce_nic

# Modules need a kernel that has been built. Without them, their cases skip.
KDIR ?= $(abspath $(or $(O),$(top_srcdir)))
BUILT_DIRS := $(PROGRAM_DIRS) $(if $(wildcard $(KDIR)/Module.symvers),$(MODULE_DIRS))

# Kbuild would take kselftest's O=, even an empty one, in preference to KDIR.
MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))

all: $(BUILT_DIRS)

# Each subdirectory builds in place, so O= gets a copy. Of the kernel's headers, the
# programs need only skiff's, and so no "make headers".
sources:
	$(Q)mkdir -p $(OUTPUT)/include/rdma
	$(Q)rsync -a $(top_srcdir)/include/uapi/rdma/skiff_*.h $(OUTPUT)/include/rdma/
	$(Q)rsync -a $(PROGRAM_DIRS) $(MODULE_DIRS) $(OUTPUT)/

$(PROGRAM_DIRS): sources
	$(Q)$(MAKE) -C $(OUTPUT)/$@ UAPI=../include CC="$(CC)" MPICC=$(CROSS_COMPILE)mpicc \
		CXX=$(CROSS_COMPILE)g++ CFLAGS="-O2 -g $(USERCFLAGS)" LDFLAGS="$(LDFLAGS)"

$(MODULE_DIRS): sources
	$(Q)unset sub_make_done; $(MAKE) -C $(OUTPUT)/$@ KDIR=$(KDIR)

install: install_built

install_built: all
	$(if $(INSTALL_PATH),,$(error set INSTALL_PATH to use install))
	$(Q)mkdir -p $(INSTALL_PATH)
	$(Q)cd $(OUTPUT) && find $(BUILT_DIRS) -type f \( -perm -u+x -o -name '*.ko' -o -name '*.py' \) | \
		rsync -a --files-from=- . $(INSTALL_PATH)/

clean: clean_built

clean_built:
	$(Q)for dir in $(wildcard $(addprefix $(OUTPUT)/,$(PROGRAM_DIRS) $(MODULE_DIRS))); do \
		$(MAKE) -C $$dir clean || exit; \
	done

.PHONY: sources install_built clean_built $(PROGRAM_DIRS) $(MODULE_DIRS)
