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
	--ms | --qp | --pid | --process | --peer | --lid | --percent | --seed | --after | --nth) return ;;
	--code | --status | --name | --errno | --opcode) return ;;
	esac

	if ((COMP_CWORD == 1)); then
		words='show top doctor why reasons set inject connect disconnect --help'
	elif [[ $2 == -* ]]; then
		case $command in
		show | set) words='--json' ;;
		top) words='--interval --count --json' ;;
		doctor) words='--gid-index --timeout --json' ;;
		why) words='--follow --json' ;;
		inject)
			words='--ms --code --status --name --errno --qp --pid --process --peer --lid'
			words+=' --opcode --percent --seed --after --count --nth --json'
			;;
		connect) words='--timeout' ;;
		esac
	elif [[ $command == set && $COMP_CWORD == 3 ]]; then
		words=$(skiffctl set "${COMP_WORDS[2]}" 2>/dev/null | sed -n '2,$s/:.*//p')
	elif [[ $command == set && $COMP_CWORD == 4 ]]; then
		case $3 in
		loopback) words='direct wire' ;;
		max_*) words='default' ;;
		*) words='on off' ;;
		esac
	elif [[ $command == inject && $COMP_CWORD == 3 ]]; then
		words='drop duplicate corrupt delay nak complete qp-error cq-error srq-error'
		words+=' device-error port-down verb list clear'
	elif [[ $command != doctor && $command != reasons && ($3 == "$command" || $3 == -j || $3 == --json) ]]; then
		_skiffctl_devices "$2"
		return
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}

complete -F _skiffctl skiffctl
