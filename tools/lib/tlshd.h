/* SPDX-License-Identifier: GPL-2.0 */
/* What the configuration of tlshd, the kernel's TLS handshake daemon, says about certificates. */
#ifndef SKIFF_TLSHD_H
#define SKIFF_TLSHD_H

#include <limits.h>
#include <stdbool.h>

enum tlshd_role { TLSHD_CLIENT, TLSHD_SERVER, TLSHD_ROLES };

/* Names of files; empty where the configuration has none. */
struct tlshd_files {
	char truststore[PATH_MAX];
	char certificate[PATH_MAX];
	char private_key[PATH_MAX];
};

extern const char *const tlshd_sections[TLSHD_ROLES];

const char *tlshd_config_path(void);
void tlshd_config_read(struct tlshd_files files[TLSHD_ROLES]);
const char *tlshd_lacks_authority(void);

#endif
