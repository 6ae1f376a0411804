# SPDX-License-Identifier: GPL-2.0

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra
override CPPFLAGS += -D_GNU_SOURCE
LDLIBS := -lrdmacm -libverbs

PROGRAMS := cost

all: $(PROGRAMS)

$(PROGRAMS): %: %.o ends.o
$(PROGRAMS:=.o) ends.o: ends.h

# The benchmark runs from the source tree.
install uninstall:

clean:
	$(RM) $(PROGRAMS) *.o

.PHONY: all install uninstall clean
