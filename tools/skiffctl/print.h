/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_PRINT_H
#define SKIFFCTL_PRINT_H

#include <stdbool.h>
#include <stdint.h>

#include "util.h"

void print_begin(bool json);
void print_end(void);
void print_open(const char *key);
void print_close(void);
void print_open_list(const char *key);
void print_close_list(void);
void print_escaped(const char *text);
struct words escaped(const char *text);
void print_text(const char *key, const char *text);
void print_number(const char *key, uint64_t number);
void print_mask(const char *key, uint32_t mask);
void print_flag(const char *key, bool flag);

#endif
