# SPDX-License-Identifier: GPL-2.0

UAPI ?= ../../../../../include/uapi
CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
override CPPFLAGS += -D_GNU_SOURCE -MMD -I../verbs -I$(UAPI)
LDLIBS := -libverbs -lrdmacm -pthread

# Objects of our own, so that this can build while ../verbs does.
objects := $(patsubst %.c,%.o,$(sort $(wildcard *.c))) \
	   $(patsubst ../verbs/harness/%.c,harness-%.o,$(wildcard ../verbs/harness/*.c))

all: stress-test

stress-test: $(objects)
	$(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

harness-%.o: ../verbs/harness/%.c
	$(COMPILE.c) -o $@ $<

clean:
	$(RM) stress-test *.[od]

-include $(wildcard *.d)

.PHONY: all clean
