# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # the other parts read the arrays too
#
# Hosts and their NICs. A host is a short name, such as "a", for a network
# namespace with a NIC, its addresses and an RDMA device. Whatever is
# made here goes away with the case or test that made it.

# NS is empty for a host that lives in the test's own namespace.
declare -A NS=() NIC=() DEV=() IP4=() IP6=()

# In every name that the whole machine sees.
readonly TAG=st$$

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

# hold_udp_port HOST PORT: python3 binds it, for as long as the case or test lasts.
hold_udp_port()
{
	daemon "$1" python3 -Ic 'import signal, socket, sys
holder = socket.socket(type=socket.SOCK_DGRAM)
holder.bind(("", int(sys.argv[1])))
signal.pause()' "$2"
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

# unix_listening HOST PATH: by __SO_ACCEPTCON, for ss would need CONFIG_UNIX_DIAG.
unix_listening()
{
	[[ $(on "$1" grep -F " $2" /proc/net/unix) == *" 00010000 "* ]]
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

# offloads HOST on|off|tso: whether trains leave its NIC whole. The last is the common NIC
# that segments only TCP, and has GRO. veth merges UDP only with its second option.
offloads()
{
	local gro=off

	[[ $2 != tso ]] || gro=on
	on "$1" ethtool -K "${NIC[$1]}" tso "${2/tso/on}" tx-udp-segmentation "${2/tso/off}" \
		gro "$gro" rx-udp-gro-forwarding "$gro" >/dev/null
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
