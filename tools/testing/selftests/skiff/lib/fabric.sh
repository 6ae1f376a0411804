# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# InfiniBand fabrics: cables, the switch, OpenSM and IPoIB. Source it after lib.sh.

declare -A SM=() IPOIB=()

# Unlike with "daemon", $! is the program itself, which a case may freeze or kill.
daemon_on()
{
	local ns=${NS[$1]}

	shift
	${ns:+ip netns exec "$ns"} "$@" &
	defer stop $! KILL
}

load_fabric_modules()
{
	need_skiff
	need opensm ibstat skiffctl
	load_driver skiff_ib
	load_module ib_umad
}

# diag HOST PROGRAM ARGUMENT...: one of infiniband-diags, through that host's port.
diag()
{
	local host=$1 program=$2

	shift 2
	timeout "$DEADLINE" "$program" -C "${DEV[$host]}" -t 10000 "$@"
}

# field NAME: its value, from the diagnostics' "Name:....value" lines on standard input.
field()
{
	sed -n "s/^[[:space:]]*$1:*\.\.*//p"
}

# shown HOST KEY: a value from skiffctl show.
shown()
{
	skiffctl show "${DEV[$1]}" | sed -n "s/^ *$2: //p"
}

# shows HOST KEY VALUE
shows()
{
	[[ $(shown "$1" "$2") == "$3" ]]
}

lid_of()
{
	echo $(($(port_attribute "$1" lid)))
}

guid_of()
{
	local guid

	guid=$(<"/sys/class/infiniband/${DEV[$1]}/node_guid")
	echo "0x${guid//:/}"
}

# wait_state STATE HOST...
wait_state()
{
	local state=$1 host

	shift
	for host; do
		wait_for port_is "$host" "$state"
	done
}

# two_ports: hosts a and b, each with a port that is not connected.
two_ports()
{
	load_fabric_modules
	two_nics 1500
	add_link a skiff_ib
	add_link b skiff_ib
}

# connect_by ADDRESS_OF_A ADDRESS_OF_B
connect_by()
{
	skiffctl connect "${DEV[a]}" "$2"
	skiffctl connect "${DEV[b]}" "$1"
	wait_state INIT a b
}

connect_pair()
{
	connect_by "${IP4[a]}" "${IP4[b]}"
}

# start_sm HOST [OPTION...]: its log is $TMP/sm-HOST/log. It sweeps more often
# than by default, and is more patient, for the sake of slow machines.
start_sm()
{
	local host=$1 directory=$TMP/sm-$1

	shift
	mkdir -p "$directory"
	OSM_CACHE_DIR=$directory OSM_TMP_DIR=$directory daemon_on "$host" \
		opensm --guid "$(guid_of "$host")" --log_file "$directory/log" --erase_log_file \
		-d2 --sweep 2 --timeout 2000 "$@" &>"$directory/output"
	SM[$host]=$!
}

stop_sm()
{
	stop "${SM[$1]}" KILL
}

# bridge_hosts HOST...: new hosts with ports, on one Ethernet with the host "hub".
bridge_hosts()
{
	local host number=1

	load_fabric_modules
	add_host hub
	ip_on hub link add br0 up type bridge mcast_snooping 0
	for host; do
		add_host "$host"
		add_cable "$host" hub
		ip_on hub link set "${NIC[hub]}" master br0
		add_addresses "$host" $((number++))
		add_link "$host" skiff_ib
	done
	NIC[hub]=br0
	add_addresses hub 254
}

# start_switch HOST ADDRESS [OPTION...]: $SWITCH is its process, $TMP/switch its log.
start_switch()
{
	need skiff-switch
	: >"$TMP/switch"
	daemon_on "$1" skiff-switch --listen "${@:2}" &>>"$TMP/switch"
	# shellcheck disable=SC2034
	SWITCH=$!
	wait_for grep -q '^listening' "$TMP/switch"
}

# The interface that ib_ipoib made for a host's port ends in the port's GUID.
find_ipoib()
{
	local file address guid

	guid=$(guid_of "$1")
	for file in /sys/class/net/*/address; do
		read -r address <"$file" || continue
		[[ ${address//:/} == *"${guid#0x}" ]] || continue
		file=${file%/address}
		IPOIB[$1]=${file##*/}
		return
	done
	return 1
}

# add_ipoib HOST NUMBER [NAME]: ib0 in its namespace, as 198.19.0.NUMBER and 2001:db8:1b::NUMBER.
add_ipoib()
{
	local name=${3:-ib0}

	load_module ib_ipoib
	wait_for find_ipoib "$1"
	ip link set "${IPOIB[$1]}" netns "${NS[$1]:-$$}" name "$name"
	ip_on "$1" -batch - <<-END
		address add 198.19.0.$2/24 dev $name
		$(! have_ipv6 || echo "address add 2001:db8:1b::$2/64 dev $name nodad")
		link set $name up
	END
}

# set_ipoib_mode datagram|connected MTU HOST...
set_ipoib_mode()
{
	local host

	for host in "${@:3}"; do
		ip_on "$host" -batch - <<-END
			link set ib0 type ipoib mode $1
			link set ib0 mtu $2
			neighbour flush dev ib0
		END
	done
}

# answers HOST ADDRESS [PING_OPTION...]
answers()
{
	on "$1" ping -qn -c 1 -W 1 "${@:3}" "$2" &>/dev/null
}

# perftest_by_lid SERVER CLIENT PROGRAM [OPTION...]: by LID; the two meet over their NICs.
perftest_by_lid()
{
	local server=$1 client=$2 program=$3 pid

	shift 3
	need "$program"
	spawn "$server" "$program" -d "${DEV[$server]}" -F "$@"
	pid=$!
	wait_for listening "$server" 18515
	says '#bytes' on "$client" "$program" -d "${DEV[$client]}" -F "$@" "${IP4[$server]}"
	wait "$pid"
}
