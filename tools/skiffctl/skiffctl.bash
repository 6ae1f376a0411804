# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash

# Not with "compgen -W", which would expand whatever a name holds.
_skiffctl_devices()
{
	local file name

	for file in /sys/class/infiniband/*/skiff_abi; do
		name=${file%/*}
		printf -v name %q "${name##*/}"
		[[ ! -e $file || $name != "$1"* ]] || COMPREPLY+=("$name")
	done
}

_skiffctl()
{
	local command=${COMP_WORDS[1]} words=

	COMPREPLY=()
	case $3 in
	-[cgit] | --count | --gid-index | --interval | --timeout) return ;;
	esac

	if ((COMP_CWORD == 1)); then
		words='show top doctor set connect disconnect --help'
	elif [[ $2 == -* ]]; then
		case $command in
		show | set) words='--json' ;;
		top) words='--interval --count --json' ;;
		doctor) words='--gid-index --timeout --json' ;;
		connect) words='--timeout' ;;
		esac
	elif [[ $command == set && $COMP_CWORD == 3 ]]; then
		words='loopback tls udp_checksum'
	elif [[ $command == set && $COMP_CWORD == 4 ]]; then
		[[ $3 == loopback ]] && words='direct wire' || words='on off'
	elif [[ $command != doctor && ($3 == "$command" || $3 == -j || $3 == --json) ]]; then
		_skiffctl_devices "$2"
		return
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}

complete -F _skiffctl skiffctl
