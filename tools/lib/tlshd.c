// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tlshd.h"

const char *const tlshd_sections[TLSHD_ROLES] = {
	"[authenticate.client]", "[authenticate.server]",
};

/* Newer versions of tlshd have moved the file, and still prefer the old one. */
const char *tlshd_config_path(void)
{
	bool moved = access("/etc/tlshd.conf", F_OK) && !access("/etc/tlshd/config", F_OK);

	return moved ? "/etc/tlshd/config" : "/etc/tlshd.conf";
}

/* As GLib's key files have it, blanks at the end of a value are part of it. */
static void take_value(const char *line, const char *key, char value[PATH_MAX])
{
	if (strncmp(line, key, strlen(key)))
		return;
	line += strlen(key);
	line += strspn(line, " \t");
	if (*line++ == '=')
		snprintf(value, PATH_MAX, "%s", line + strspn(line, " \t"));
}

void tlshd_config_read(struct tlshd_files files[TLSHD_ROLES])
{
	FILE *file = fopen(tlshd_config_path(), "re");
	struct tlshd_files *section = NULL;
	char *buffer = NULL;
	size_t size = 0;

	memset(files, 0, TLSHD_ROLES * sizeof(*files));
	if (!file)
		return;

	while (getline(&buffer, &size, file) > 0) {
		char *line = buffer + strspn(buffer, " \t");

		line[strcspn(line, "\r\n")] = '\0';
		if (*line == '[') {
			section = NULL;
			for (enum tlshd_role role = 0; role < TLSHD_ROLES; role++)
				if (strstr(line, tlshd_sections[role]) == line)
					section = &files[role];
		} else if (section) {
			take_value(line, "x509.truststore", section->truststore);
			take_value(line, "x509.certificate", section->certificate);
			take_value(line, "x509.private_key", section->private_key);
		}
	}
	free(buffer);
	fclose(file);
}

/*
 * Without a truststore that exists, tlshd silently trusts every CA of the system.
 * Returns words for that, which last until the next call; or NULL if all is well.
 */
const char *tlshd_lacks_authority(void)
{
	struct tlshd_files files[TLSHD_ROLES];
	static char cause[160];

	tlshd_config_read(files);
	for (enum tlshd_role role = 0; role < TLSHD_ROLES; role++) {
		if (!access(files[role].truststore, F_OK))
			continue;
		snprintf(cause, sizeof(cause),
			 "x509.truststore names no file in %s of %s, so tlshd would trust any public CA",
			 tlshd_sections[role], tlshd_config_path());
		return cause;
	}
	return NULL;
}
