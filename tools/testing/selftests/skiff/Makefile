# SPDX-License-Identifier: GPL-2.0
#
# Each subdirectory with a Makefile builds programs, or a module for the kernel
# in KDIR, that the scripts here use. In a kernel tree, kselftest.mk takes
# the place of this file.

KDIR ?= /lib/modules/$(shell uname -r)/build
export KDIR

SUBDIRS := $(patsubst %/Makefile,%,$(wildcard */Makefile))

all: $(SUBDIRS)

$(SUBDIRS):
	$(MAKE) -C $@

run_tests: all
	./run.sh

clean:
	for dir in $(SUBDIRS); do $(MAKE) -C $$dir clean || exit; done

.PHONY: all run_tests clean $(SUBDIRS)
