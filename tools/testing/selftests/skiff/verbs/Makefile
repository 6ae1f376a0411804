# SPDX-License-Identifier: GPL-2.0
#
# Other test programs can link harness/libharness.a, which has main().

UAPI ?= ../../../../../include/uapi
CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare \
		   -Wno-unused-parameter
override CPPFLAGS += -D_GNU_SOURCE -MMD -I$(UAPI)
LDLIBS := -libverbs -lrdmacm -pthread

cases := $(patsubst %.c,%.o,$(sort $(wildcard *.c)))
harness := $(patsubst %.c,%.o,$(wildcard harness/*.c))

all: verbs-test

verbs-test: $(cases) harness/libharness.a
	$(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

harness/libharness.a: $(harness)
	$(AR) rcs $@ $^

clean:
	$(RM) verbs-test harness/libharness.a *.[od] harness/*.[od]

-include $(wildcard *.d harness/*.d)

.PHONY: all clean
