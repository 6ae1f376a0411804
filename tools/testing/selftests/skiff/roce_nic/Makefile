# SPDX-License-Identifier: GPL-2.0

KDIR ?= /lib/modules/$(shell uname -r)/build

all:
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

clean:
	$(RM) *.o *.ko *.mod *.mod.c .*.cmd .*.o Module.symvers modules.order

.PHONY: all clean
