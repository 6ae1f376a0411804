// SPDX-License-Identifier: GPL-2.0
/* skiffctl set: a device's settings, each of which is a file in its sysfs directory. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "device.h"
#include "print.h"
#include "reason.h"
#include "tlshd.h"

static const struct setting {
	const char *name;
	const char *words[2];
	const char *stored[2];	/* for each word, what the file holds */
} settings[] = {
	{ "loopback", { "direct", "wire" }, { "direct", "wire" } },
	{ "strict", { "off", "on" }, { "0", "1" } },
	{ "tls", { "off", "on" }, { "0", "1" } },
	{ "udp_checksum", { "off", "on" }, { "0", "1" } },
};

/* The word for its present value; NULL if the device has no such setting. */
static const char *setting_read(const struct device *device, const struct setting *setting)
{
	struct words stored = device_file(device, setting->name);

	for (size_t i = 0; i < COUNT_OF(setting->words); i++)
		if (!strcmp(stored.text, setting->stored[i]))
			return setting->words[i];
	return NULL;
}

static void settings_list(const struct device *device, bool json)
{
	print_begin(json);
	print_open(NULL);
	print_text("device", device->name);
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		const char *word = setting_read(device, &settings[i]);

		if (word)
			print_text(settings[i].name, word);
	}
	for (size_t i = 0; i < SKIFF_LIMIT_COUNT; i++) {
		struct words limit = device_file(device, limit_names[i]);

		if (*limit.text)
			print_number(limit_names[i], strtoull(limit.text, NULL, 10));
	}
	print_close();
	print_end();
}

static void file_write(const struct device *device, const char *name, const char *text)
{
	int fd = open(words("/sys/class/infiniband/%s/%s", device->name, name).text,
		      O_WRONLY | O_CLOEXEC);

	if (fd >= 0 && write(fd, text, strlen(text)) >= 0) {
		close(fd);
		return;
	}
	if (errno == ERANGE)
		errx(2,
		     "%s: %s is out of range for %s: a limit can only be lowered, and most not to 0",
		     escaped(device->name).text, text, name);
	err(1, "%s: cannot set %s", escaped(device->name).text, name);
}

static bool limit_write(const struct device *device, const char *name, const char *word)
{
	for (size_t i = 0; i < SKIFF_LIMIT_COUNT; i++) {
		if (strcmp(limit_names[i], name))
			continue;
		if (strcmp(word, "default") && (!*word || word[strspn(word, "0123456789")]))
			errx(2, "%s takes a number, or default", name);
		file_write(device, name, word);
		return true;
	}
	return false;
}

static void setting_write(const struct device *device, const char *name, const char *word)
{
	const struct setting *setting = settings;
	size_t value = 0;
	const char *cause;

	while (strcmp(setting->name, name))
		if (++setting == settings + COUNT_OF(settings))
			errx(2, "there is no setting \"%s\": \"skiffctl set DEVICE\" lists them",
			     escaped(name).text);
	while (strcmp(setting->words[value], word))
		if (++value == COUNT_OF(setting->words))
			errx(2, "%s takes %s or %s", name, setting->words[0], setting->words[1]);
	if (!setting_read(device, setting))
		errx(1, "%s: a %s link has no setting %s", escaped(device->name).text,
		     device_type(device), name);

	cause = !strcmp(name, "tls") && value ? tlshd_lacks_authority() : NULL;
	if (cause)
		errx(1, "%s", cause);

	file_write(device, name, setting->stored[value]);
}

/* With a @name and a @word, change one setting. With NULL for both, list them all. */
int set(const char *device, const char *name, const char *word, const struct options *options)
{
	struct devices devices = devices_read(device);

	if (!name)
		settings_list(devices.all, options->json);
	else if (!limit_write(devices.all, name, word))
		setting_write(devices.all, name, word);
	devices_free(&devices);
	return 0;
}
