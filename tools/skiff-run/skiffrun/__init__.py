# SPDX-License-Identifier: GPL-2.0
"""skiff-run. The test rig boots its guests with the modules qemu, initramfs and guest too."""
