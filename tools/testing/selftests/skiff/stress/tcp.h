/* SPDX-License-Identifier: GPL-2.0 */
/* A TCP flow from end_a to end_b, to compare and compete with. */
#ifndef STRESS_TCP_H
#define STRESS_TCP_H

#include <stddef.h>

void tcp_connect(int *sender, int *receiver);
/* Sends and receives what it can without waiting. Returns the bytes received. */
size_t tcp_step(int sender, int receiver);

#endif
