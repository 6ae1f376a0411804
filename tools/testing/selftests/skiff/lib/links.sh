# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2004,SC2034 # hosts.sh declares and reads the arrays
#
# A host's RDMA link: making it, and reading its port, counters and GIDs.

device_exists()
{
	[[ -e /sys/class/infiniband/$1 ]]
}

delete_link()
{
	! device_exists "$2" || on "$1" rdma link delete "$2"
}

# add_link HOST [TYPE]: an RDMA device on its NIC.
add_link()
{
	local type=${2:-$DRIVER}

	load_driver "$type"
	[[ $type != skiff_tls ]] || certify "$1"
	DEV[$1]=$TAG$1
	on "$1" rdma link add "${DEV[$1]}" type "$type" netdev "${NIC[$1]}"
	defer delete_link "$1" "${DEV[$1]}"
	[[ -z ${LOOPBACK:-} ]] || write_to "/sys/class/infiniband/${DEV[$1]}/loopback" "$LOOPBACK"
	[[ -z ${STRICT:-} ]] || write_to "/sys/class/infiniband/${DEV[$1]}/strict" "$STRICT"
}

# port_attribute HOST FILE
port_attribute()
{
	echo "$(<"/sys/class/infiniband/${DEV[$1]}/ports/1/$2")"
}

# port_is HOST ACTIVE|DOWN|INIT
port_is()
{
	[[ $(port_attribute "$1" state) == *": $2" ]]
}

# counter HOST NAME: the core serves a cached value for "lifespan" ms, so turn that off.
counter()
{
	echo 0 >"/sys/class/infiniband/${DEV[$1]}/ports/1/hw_counters/lifespan"
	port_attribute "$1" "hw_counters/$2"
}

# counter_reaches HOST NAME VALUE
counter_reaches()
{
	(($(counter "$1" "$2") >= $3))
}

# gid_of ADDRESS: the GID for an IP address, as sysfs spells it.
gid_of()
{
	local -a head tail groups=(0 0 0 0 0 0 0 0)
	local i gid

	if [[ $1 == *.* ]]; then
		IFS=. read -ra tail <<<"$1"
		printf '0000:0000:0000:0000:0000:ffff:%02x%02x:%02x%02x\n' "${tail[@]}"
		return
	fi
	IFS=: read -ra head <<<"${1%%::*}"
	IFS=: read -ra tail <<<"${1##*::}"
	for i in "${!head[@]}"; do
		groups[i]=${head[i]}
	done
	for i in "${!tail[@]}"; do
		groups[8 - ${#tail[@]} + i]=${tail[i]}
	done
	printf -v gid '%04x:' "${groups[@]/#/0x}"
	echo "${gid%:}"
}

# gid_index HOST [ADDRESS]: where its GID table has the address (default: IP4).
gid_index()
{
	local gids=/sys/class/infiniband/${DEV[$1]}/ports/1/gids wanted gid i

	wanted=$(gid_of "${2:-${IP4[$1]}}")
	for ((i = 0; i < 32; i++)); do
		read -r gid 2>/dev/null <"$gids/$i" || continue
		[[ $gid == "$wanted" ]] || continue
		echo "$i"
		return
	done
	return 1
}

has_gid()
{
	gid_index "$@" >/dev/null
}

# IPv6 finds no neighbour without a link-local address, and the RDMA core waits
# only a second for one.
can_solicit()
{
	[[ $(ip_on "$1" -6 address show dev "${NIC[$1]}" scope link -tentative) ]]
}

# wait_ready HOST...: the port is active and has a GID for each address.
wait_ready()
{
	local host address

	for host; do
		wait_for port_is "$host" ACTIVE
		for address in ${IP4[$host]:-} ${IP6[$host]:-}; do
			wait_for has_gid "$host" "$address"
		done
		[[ -z ${IP6[$host]:-} ]] || wait_for can_solicit "$host"
	done
}

# link_hosts HOST...: give each a RoCE link, and wait until they are ready for use.
link_hosts()
{
	local host

	for host; do
		add_link "$host"
	done
	wait_ready "$@"
}
