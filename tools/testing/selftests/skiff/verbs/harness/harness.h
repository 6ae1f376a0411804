/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A harness for tests that drive both ends of an RDMA connection from one
 * process. A test program is any number of files of TEST_CASE()s, linked with
 * the objects of this directory, which supply main().
 *
 * Each case runs in a process of its own, with end_a and end_b freshly opened.
 * The first failed check ends it, and its exit releases what it allocated, so
 * a case neither cleans up nor handles errors.
 */
#ifndef HARNESS_H
#define HARNESS_H

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "buf.h"
#include "check.h"
#include "end.h"
#include "op.h"
#include "qp.h"
#include "runner.h"
#include "xrc.h"

#endif
