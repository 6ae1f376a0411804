# SPDX-License-Identifier: GPL-2.0

CFLAGS ?= -O2 -g
CFLAGS += -Wall -Wextra
MPICC ?= mpicc

# mpi.sh skips where there is no MPI to build its job with.
all: hog transfer $(if $(shell command -v $(MPICC)),mpi_job)

transfer: LDLIBS += -libverbs
mpi_job: CC = $(MPICC)

clean:
	$(RM) hog transfer mpi_job

.PHONY: all clean
