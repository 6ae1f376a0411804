# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Modules, hosts and RDMA links. A host is a short name, such as "a", for a
# network namespace with a NIC, its addresses and an RDMA device. Whatever is
# made here goes away with the case or test that made it.

# NS is empty for a host that lives in the test's own namespace.
declare -A NS=() NIC=() DEV=() IP4=() IP6=()

# In every name that the whole machine sees.
readonly TAG=st$$

module_loaded()
{
	[[ -e /sys/module/$1/initstate ]]
}

unload_module()
{
	! module_loaded "$1" || wait_for modprobe -qr "$1"
}

# load_module NAME [PARAMETER...]: unloaded afterwards, unless it was there before.
load_module()
{
	module_loaded "$1" && return
	modinfo -n "$1" &>/dev/null || skip "this kernel has no $1 module"
	modprobe "$@"
	defer unload_module "$1"
}

# load_driver [TYPE]: unlike other modules, the one under test must exist.
load_driver()
{
	local type=${1:-$DRIVER}

	if [[ $type == skiff* ]]; then
		module_loaded rdma_skiff || modinfo -n rdma_skiff >/dev/null
		load_module rdma_skiff
	else
		load_module "rdma_$type"
	fi
	load_module rdma_ucm
}

# Skip what only skiff can do, such as its counters, when trying another driver.
need_skiff()
{
	[[ $DRIVER == skiff* ]] || skip "$DRIVER is not skiff"
}

have_ipv6()
{
	[[ -e /proc/net/if_inet6 ]]
}

need_ipv6()
{
	have_ipv6 || skip "IPv6 is disabled"
}

# on HOST PROGRAM...: run it there, for DEADLINE seconds at most.
on()
{
	local ns=${NS[$1]}

	shift
	timeout --foreground -k 10 "$DEADLINE" ${ns:+ip netns exec "$ns"} "$@"
}

# spawn HOST PROGRAM...: the same in the background; $! is its process ID.
spawn()
{
	local ns=${NS[$1]}

	shift
	timeout -k 10 "$DEADLINE" ${ns:+ip netns exec "$ns"} "$@" &
	defer stop $!
}

# daemon HOST PROGRAM...: the same, for as long as the case or test lasts.
daemon()
{
	DEADLINE=0 spawn "$@" >>"$TMP/daemons.log" 2>&1
}

# in_network HOST PROGRAM...: "on" gives a program mounts of its own; this does not.
in_network()
{
	local ns=${NS[$1]}

	shift
	timeout --foreground -k 10 "$DEADLINE" ${ns:+nsenter "--net=/run/netns/$ns"} "$@"
}

# ip_on HOST ARGUMENT...: a quicker "on HOST ip".
ip_on()
{
	local ns=${NS[$1]}

	shift
	ip ${ns:+-n "$ns"} "$@"
}

# listening HOST PORT: a TCP server is there.
listening()
{
	[[ $(on "$1" ss -Hltn "sport = :$2") ]]
}

# cm_listening HOST PORT: an rdma_cm server is there.
cm_listening()
{
	[[ $(on "$1" rdma resource show cm_id) =~ LISTEN[^$'\n']*:$2([^0-9]|$) ]]
}

# add_host HOST: a new namespace, in which IPv6 addresses are usable at once.
add_host()
{
	NS[$1]=$TAG-$1
	ip netns add "${NS[$1]}"
	defer ip netns delete "${NS[$1]}"
	ip_on "$1" link set lo up
	if have_ipv6; then
		on "$1" sysctl -qw net.ipv6.conf.{all,default}.accept_dad=0
	fi
}

delete_nic()
{
	! ip_on "$1" link show "$2" &>/dev/null || ip_on "$1" link delete "$2"
}

# add_cable HOST HOST [MTU]: a veth pair, which becomes the NIC of each.
add_cable()
{
	local mtu=${3:-1500}

	NIC[$1]=$TAG$1$2
	NIC[$2]=$TAG$2$1
	ip link add "${NIC[$1]}" mtu "$mtu" netns "${NS[$1]:-$$}" type veth \
		peer "${NIC[$2]}" mtu "$mtu" netns "${NS[$2]:-$$}"
	defer delete_nic "$1" "${NIC[$1]}"
	ip_on "$1" link set "${NIC[$1]}" up
	ip_on "$2" link set "${NIC[$2]}" up
}

# add_addresses HOST NUMBER [SUBNET]: from the ranges set aside for tests.
add_addresses()
{
	IP4[$1]=198.18.${3:-0}.$2
	ip_on "$1" address add "${IP4[$1]}/24" dev "${NIC[$1]}"
	have_ipv6 || return 0
	IP6[$1]=2001:db8:$((${3:-0} + 1))::$2
	ip_on "$1" address add "${IP6[$1]}/64" dev "${NIC[$1]}" nodad
}

# offloads HOST on|off: whether trains leave its NIC whole.
offloads()
{
	on "$1" ethtool -K "${NIC[$1]}" tx-udp-segmentation "$2" tso "$2" >/dev/null
}

# keep_flows_in_order HOST...: a NIC hands each flow to one CPU. veth and lo leave a
# packet on its sender's, where the next can overtake it, and UC and UD would show that.
keep_flows_in_order()
{
	local host cpus=$(($(nproc) > 1 ? 3 : 1))

	for host; do
		on "$host" tee /sys/class/net/{lo,"${NIC[$host]}"}/queues/rx-0/rps_cpus \
			<<<"$cpus" >/dev/null
	done
}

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
	DEV[$1]=$TAG$1
	on "$1" rdma link add "${DEV[$1]}" type "$type" netdev "${NIC[$1]}"
	defer delete_link "$1" "${DEV[$1]}"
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

# join_hosts [MTU]: give hosts a and b a cable, and addresses on it.
# shellcheck disable=SC2120
join_hosts()
{
	add_cable a b "${1:-1500}"
	add_addresses a 1
	add_addresses b 2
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

# two_nics [MTU]: new hosts a and b, joined.
# shellcheck disable=SC2120
two_nics()
{
	add_host a
	add_host b
	join_hosts "${1:-1500}"
}

# two_hosts [MTU]: the same, each with its link.
# shellcheck disable=SC2120
two_hosts()
{
	two_nics "${1:-1500}"
	link_hosts a b
}

# two_routed_hosts [MTU [MTU]]: the same as a - r - b, where r only forwards.
# shellcheck disable=SC2120
two_routed_hosts()
{
	local host subnet=0 mtus=("${1:-1500}" "${2:-1500}")

	add_host r
	on r sysctl -qw net.ipv4.ip_forward=1
	! have_ipv6 || on r sysctl -qw net.ipv6.conf.all.forwarding=1
	for host in a b; do
		add_host "$host"
		add_cable "$host" r "${mtus[subnet]}"
		add_addresses "$host" 1 "$subnet"
		add_addresses r 254 "$subnet"
		ip_on "$host" route add default via "${IP4[r]}"
		! have_ipv6 || ip_on "$host" route add default via "${IP6[r]}"
		subnet=$((subnet + 1))
	done
	link_hosts a b
}

# disturb HOST NETEM-OPTION...: for the UDP that it sends. A train counts as
# one packet here: to hit single packets, disturb a switch. Neighbour discovery
# and the tests' own TCP connections are spared.
disturb()
{
	local host=$1 nic=${NIC[$1]}

	shift
	need tc
	load_module sch_prio
	load_module sch_netem
	load_module cls_u32
	on "$host" tc qdisc add dev "$nic" root handle 1: prio bands 2 \
		priomap 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
	defer on "$host" tc qdisc delete dev "$nic" root
	on "$host" tc -batch - <<-END
	qdisc add dev $nic parent 1:2 netem limit 100000 $*
	filter add dev $nic parent 1: protocol ip prio 1 u32 match ip protocol 17 0xff flowid 1:2
	filter add dev $nic parent 1: protocol ipv6 prio 2 u32 match ip6 protocol 17 0xff flowid 1:2
	END
}

# add_switch HOST HOST [MTU]: cable both to host s, a bridge that sends every
# packet alone and with finished checksums, as a real wire carries it.
add_switch()
{
	local host

	need ethtool
	load_module bridge
	add_host s
	ip_on s link add switch up type bridge mcast_snooping 0
	for host in "$1" "$2"; do
		add_cable "$host" s "${3:-1500}"
		ip_on s link set "${NIC[s]}" master switch
		on s ethtool -K "${NIC[s]}" tx off tso off tx-udp-segmentation off >/dev/null
	done
}

# two_switched_hosts [MTU]: two_hosts, with that switch between them.
# shellcheck disable=SC2120
two_switched_hosts()
{
	add_host a
	add_host b
	add_switch a b "${1:-1500}"
	add_addresses a 1
	add_addresses b 2
	link_hosts a b
}
