/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_LINKS_COMMAND_H
#define SKIFF_LINKS_COMMAND_H

#include "report.h"

bool command_run(const char *const *words, struct problem *problem);

#define RUN(problem, ...) command_run((const char *[]){ __VA_ARGS__, NULL }, problem)

#endif
