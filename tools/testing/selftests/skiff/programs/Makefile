# SPDX-License-Identifier: GPL-2.0

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra
CXXFLAGS ?= -O1 -g
override CXXFLAGS += -Wall
MPICC ?= mpicc
MPICHCC ?= $(MPICC).mpich

# A job's cases skip where there is no library to build it with.
all: datagrams hog transfer $(if $(shell command -v $(MPICC)),mpi_job)
all: $(if $(shell command -v $(MPICHCC)),mpich_job)
all: $(if $(shell $(CXX) -E -xc++ -include gloo/config.h /dev/null >/dev/null 2>&1 && echo y),gloo_job)

datagrams transfer: LDLIBS += -libverbs
mpi_job: override CC = $(MPICC)
gloo_job: LDLIBS += -lgloo

mpich_job: mpi_job.c
	$(MPICHCC) $(CFLAGS) $(LDFLAGS) -o $@ $<

clean:
	$(RM) datagrams gloo_job hog mpi_job mpich_job transfer

.PHONY: all clean
