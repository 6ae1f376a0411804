// SPDX-License-Identifier: GPL-2.0
/*
 * The first process of a guest, in its initramfs. It loads the modules in /modules,
 * mounts what /fstab lists, makes /new the root, and has that root's bash run /job.
 * It is static, because no library can be reached before then.
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/module.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void load_modules(void)
{
	glob_t found;

	if (glob("/modules/*", 0, NULL, &found))
		return;

	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = found.gl_pathv[i];
		int flags = strstr(name, ".ko.") ? MODULE_INIT_COMPRESSED_FILE : 0;
		int fd = open(name, O_RDONLY);

		/* Go on: a driver for instructions that this CPU lacks refuses to load. */
		if (syscall(SYS_finit_module, fd, "", flags))
			warn("%s", name);
		close(fd);
	}
}

static void mount_all(void)
{
	FILE *fstab = setmntent("/fstab", "re");
	const struct mntent *entry;

	if (!fstab)
		err(1, "/fstab");

	while ((entry = getmntent(fstab))) {
		mkdir(entry->mnt_dir, 0755);
		if (mount(entry->mnt_fsname, entry->mnt_dir, entry->mnt_type, MS_NOATIME,
			  entry->mnt_opts))
			err(1, "mounting %s on %s", entry->mnt_fsname, entry->mnt_dir);
	}
	endmntent(fstab);
}

int main(void)
{
	int job = open("/job", O_RDONLY);

	load_modules();
	mount_all();
	if (chdir("/new") || mount(".", "/", NULL, MS_MOVE, NULL) || chroot("."))
		err(1, "changing the root");
	if (dup2(job, STDIN_FILENO) < 0 || close(job))
		err(1, "/job");
	execl("/bin/bash", "bash", NULL);
	err(1, "/bin/bash");
}
