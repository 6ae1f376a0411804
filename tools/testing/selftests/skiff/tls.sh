#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A skiff_tcp link with TLS lets in only whom it should, and doctor says why not.

DRIVER=skiff_tls
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly PATIENT=--timeout=60

# names HOST PATTERN [ARGUMENT...]: doctor says so, as a warning or as a problem.
names()
{
	local said

	said=$(on "$1" skiffctl doctor "${@:3}") || true
	[[ $said =~ (warning|problem)\ [^$'\n']*$2 ]] || fail "doctor on $1 said: $said"
}

# kept_out CLIENT SERVER HOST COUNTER: a request raises that, and not a packet gets through.
kept_out()
{
	local count received

	count=$(counter "$3" "$4")
	received="$(counter a rx_packets) $(counter b rx_packets)"
	spawn "$1" rping -c -a "${IP4[$2]}" -p 18601 -C 1
	wait_for counter_reaches "$3" "$4" $((count + 1))
	stop $!
	expect_eq "$(counter a rx_packets) $(counter b rx_packets)" "$received" "packets received"
}

# A case has links of its own, as one that fails keeps calling.
afresh()
{
	two_hosts
	"$@"
}

# b_shows CERTIFICATE: it keeps to the right CA itself.
b_shows()
{
	tlshd_config b "$1"
	start_tlshd b
}

# rping's messages begin with these words.
encrypts()
{
	need tcpdump
	spawn b tcpdump -i "${NIC[b]}" -Z root -U --immediate-mode -w "$TMP/capture" port 4791 \
		2>"$TMP/tcpdump"
	wait_for grep -q listening "$TMP/tcpdump"
	talk a b
	expect_ge "$(stat -c %s "$TMP/capture")" 30000 "bytes captured"
	not grep -qa -e rdma-ping -e skif "$TMP/capture"
	says 'ok +peer-certificate.*ok +firewall' on a skiffctl doctor "$PATIENT" "${IP4[b]}"

	on a skiffctl set "${DEV[a]}" tls off
	on b skiffctl set "${DEV[b]}" tls off
	cm_ping a b
	wait_for grep -qa rdma-ping "$TMP/capture"
}

over_ipv6()
{
	need_ipv6
	cm_ping a b "${IP6[b]}"
	says 'ok +peer-certificate.*ok +firewall' on a skiffctl doctor "$PATIENT" "${IP6[b]}"

	new_certificate literal ca "${IP4[b]},IP:${IP6[b]}"
	b_shows literal
	says "subjectAltName=DNS:$(certified_name "${IP6[b]}")" on b skiffctl doctor
	names a "that of ${IP6[b]} is another host's" "$PATIENT" "${IP6[b]}"
}

speaks_no_plain_text()
{
	on b skiffctl set "${DEV[b]}" tls off
	kept_out b a a tls_handshake_errors
	kept_out a b b tcp_bad_greetings
	names a 'does not speak TLS' "${IP4[b]}"
	names b 'met TLS'
}

turned_on_under_traffic()
{
	on a skiffctl set "${DEV[a]}" tls off
	on b skiffctl set "${DEV[b]}" tls off
	talk a b
	on a skiffctl set "${DEV[a]}" tls on
	expect_eq "$(on a ss -Htn state established '( sport = :4791 or dport = :4791 )')" "" \
		"plain connections"
	on b skiffctl set "${DEV[b]}" tls on
	transfer a b -o write,read
}

no_certificate()
{
	on b openssl s_client -connect "${IP4[a]}:4791" -ign_eof </dev/null || true
	wait_for counter_reaches a tls_no_certificate 1
	names a 'showed no certificate'

	sed -i '0,/x509.certificate/{/x509.certificate/d}' "$TLS_DIR/b.conf"
	names b 'there is no certificate.*authenticate.client'
}

# tlshd lets this client in. Only the call back finds it out.
another_hosts()
{
	new_certificate other ca 198.18.0.77
	b_shows other
	kept_out b a a tcp_unproven
	kept_out a b a tls_handshake_errors
	names a "that of ${IP4[b]} is another host's" "$PATIENT" "${IP4[b]}"
	names b "is another host's: it lacks"
}

wrong_authority()
{
	new_authority rogue
	new_certificate forged rogue "${IP4[b]}"
	b_shows forged
	kept_out b a a tls_handshake_errors
	names a "that of ${IP4[b]} is from a CA that" "$PATIENT" "${IP4[b]}"
	names b 'is from a CA that'
}

expired()
{
	new_certificate old ca "${IP4[b]}" -not_before 20200101000000Z -not_after 20200201000000Z
	b_shows old
	kept_out b a a tls_handshake_errors
	names a "that of ${IP4[b]} has expired" "$PATIENT" "${IP4[b]}"
	names b 'has expired'
}

no_daemon()
{
	stop_tlshd b
	kept_out a b b tls_no_daemon
	names b 'tlshd is not running'
	start_tlshd b
	transfer a b -o write
}

# The connection ends, RC sends again, and every byte is right.
changed_byte()
{
	need nft
	talk a b
	on a nft 'add table ip faults;
		  add chain ip faults out { type filter hook output priority 0; };
		  add rule ip faults out meta l4proto tcp meta length > 9000' \
		'numgen inc mod 1000000 0 @ih,8000,32 set 0x5a5a5a5a'
	rises b tls_bad_records 1 transfer a b -o write -s 1000003
	names b 'a byte was changed'
}

needs_own_authority()
{
	local file=$TMP/skiff.conf

	on a skiffctl set "${DEV[a]}" tls off
	sed -i 's/ca.pem/absent.pem/' "$TLS_DIR/a.conf"
	refused 'would trust any public CA' on a skiffctl set "${DEV[a]}" tls on
	says 'tls: +off' skiffctl set "${DEV[a]}"

	delete_link a "${DEV[a]}"
	echo "link ${DEV[a]} type skiff_tcp netdev ${NIC[a]} tls on" >"$file"
	refused 'would trust any public CA' on a skiff-links apply "$file"
	not device_exists "${DEV[a]}"
	tlshd_config a a
	on a skiff-links apply "$file"
	says 'tls: +on' skiffctl set "${DEV[a]}"

	# Only a line that says so turns it off.
	sed -i 's/ tls on//' "$file"
	on a skiff-links apply "$file"
	says 'tls: +on' skiffctl set "${DEV[a]}"
	sed -i 's/$/ tls off/' "$file"
	on a skiff-links apply "$file"
	says 'tls: +off' skiffctl set "${DEV[a]}"
	on a skiffctl set "${DEV[a]}" tls on
}

# A daemon that never answers keeps the handshake open for as long as the link lasts.
removed_in_a_handshake()
{
	local daemon

	daemon=$(pgrep -P "${TLSHD[b]}")
	kill -STOP "$daemon"
	defer kill -CONT "$daemon"
	spawn a rping -c -a "${IP4[b]}" -p 18601 -C 1
	wait_for has_connection b
	delete_link b "${DEV[b]}"
	delete_link a "${DEV[a]}"
	not has_connection a
}

has_connection()
{
	[[ $(on "$1" ss -Htn state established '( sport = :4791 or dport = :4791 )') ]]
}

need rping skiffctl skiff-links
need_tls
load_driver
check "all traffic is encrypted" afresh encrypts
check "an IPv6 address goes by its reverse name" afresh over_ipv6
check "it neither speaks nor accepts plain text" afresh speaks_no_plain_text
check "turning it on ends the plain connections" afresh turned_on_under_traffic
check "a client without a certificate" afresh no_certificate
check "a client with another host's certificate" afresh another_hosts
check "a certificate from the wrong CA" afresh wrong_authority
check "an expired certificate" afresh expired
check "no tlshd" afresh no_daemon
check "a changed byte" afresh changed_byte
check "the system's CAs will not do" afresh needs_own_authority
check "a link is deleted during a handshake" afresh removed_in_a_handshake
