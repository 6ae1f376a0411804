# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash

_skiff_switch()
{
	local words='--listen --ports --help'

	# IPv4 only: bash ends a word at each colon.
	case $3 in
	-l | --listen) words="0.0.0.0 $(ip -o -4 address | awk -F '[ /]+' '{ print $4 }')" ;;
	-p | --ports) words= ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}

complete -F _skiff_switch skiff-switch
