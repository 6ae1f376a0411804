# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash

_skiff_links()
{
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		mapfile -t COMPREPLY < <(compgen -W 'check apply watch --help' -- "$2")
	elif ((COMP_CWORD == 2)); then
		compopt -o default
	fi
}

complete -F _skiff_links skiff-links
