# SPDX-License-Identifier: GPL-2.0
#
# The Kbuild file for lib/kunit, outside a kernel that was built without it.

obj-m := kunit.o
kunit-y := assert.o attributes.o device.o executor.o hooks.o resource.o static_stub.o \
	   string-stream.o test.o try-catch.o $(if $(wildcard $(src)/bug.c),bug.o)
ccflags-y := -include $(src)/kunit-shim.h
