# SPDX-License-Identifier: GPL-2.0

CFLAGS ?= -O2 -g
override CFLAGS += -Wall -Wextra
MPICC ?= mpicc

# mpi.sh skips where there is no MPI to build its job with.
all: datagrams hog transfer $(if $(shell command -v $(MPICC)),mpi_job)

datagrams transfer: LDLIBS += -libverbs
mpi_job: override CC = $(MPICC)

clean:
	$(RM) datagrams hog transfer mpi_job

.PHONY: all clean
