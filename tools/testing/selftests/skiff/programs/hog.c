// SPDX-License-Identifier: GPL-2.0
/*
 * hog MIB PASSES [FILE]: dirty that much memory, anonymous or mapped from the file.
 * Each later pass checks every word that the one before wrote, and writes another.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t pattern(size_t index, unsigned long pass)
{
	return (index + 1) * 0x9e3779b97f4a7c15ULL + pass;
}

int main(int argc, char **argv)
{
	unsigned long passes;
	uint64_t *words;
	size_t size;
	int fd = -1;

	if (argc != 3 && argc != 4)
		errx(2, "usage: hog MIB PASSES [FILE]");
	size = strtoul(argv[1], NULL, 0) << 20;
	passes = strtoul(argv[2], NULL, 0);

	if (argv[3]) {
		fd = open(argv[3], O_RDWR | O_CREAT, 0600);
		if (fd < 0 || ftruncate(fd, size))
			err(1, "%s", argv[3]);
	}
	words = mmap(NULL, size, PROT_READ | PROT_WRITE,
		     fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, fd, 0);
	if (words == MAP_FAILED)
		err(1, "mmap");

	for (unsigned long pass = 0; pass < passes; pass++) {
		for (size_t i = 0; i < size / sizeof(*words); i++) {
			if (pass && words[i] != pattern(i, pass - 1))
				errx(1, "pass %lu: word %zu is wrong", pass, i);
			words[i] = pattern(i, pass);
		}
	}
	if (fd >= 0 && fsync(fd))
		err(1, "%s", argv[3]);
	return 0;
}
