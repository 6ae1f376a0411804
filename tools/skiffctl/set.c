// SPDX-License-Identifier: GPL-2.0
/* skiffctl set: a device's settings, each of which is a file in its sysfs directory. */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "device.h"
#include "print.h"
#include "tlshd.h"

static const struct setting {
	const char *name;
	const char *words[2];
	const char *stored[2];	/* for each word, what the file holds */
} settings[] = {
	{ "loopback", { "direct", "wire" }, { "direct", "wire" } },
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
	print_close();
	print_end();
}

static void setting_write(const struct device *device, const char *name, const char *word)
{
	const struct setting *setting = settings;
	size_t value = 0;
	const char *cause;
	int fd;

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

	fd = open(words("/sys/class/infiniband/%s/%s", device->name, name).text,
		  O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, setting->stored[value], strlen(setting->stored[value])) < 0)
		err(1, "%s: cannot set %s", escaped(device->name).text, name);
	close(fd);
}

/* With a @name and a @word, change one setting. With NULL for both, list them all. */
int set(const char *device, const char *name, const char *word, const struct options *options)
{
	struct devices devices = devices_read(device);

	if (name)
		setting_write(devices.all, name, word);
	else
		settings_list(devices.all, options->json);
	devices_free(&devices);
	return 0;
}
