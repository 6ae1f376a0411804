#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The format of skiff.conf, and "skiff-links apply". What these cases accept,
# every later release has to accept.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

need skiff-links skiffctl

readonly FILE=$TMP/skiff.conf
readonly PLAIN='link Ab0 type skiff netdev Eth0 udp_checksum on
link b type skiff mac 52:54:00:ab:cd:ef udp_checksum off
link c type skiff_ib netdev Eth0 connect 2001:db8::a timeout 15'
readonly OVER_TCP='link d type skiff_tcp netdev Eth1 tls on loopback wire'
readonly STRICT_LINK='link e type skiff netdev Eth2 udp_checksum on strict on max_qp 16 max_inline_data 0'

reads_as_plain()
{
	printf %b "$1" >"$FILE"
	skiff-links check "$FILE" >"$TMP/out"
	expect_eq "$(<"$TMP/out")" "$PLAIN" "${1@Q}"
}

spellings()
{
	reads_as_plain "$PLAIN"
	reads_as_plain "\xef\xbb\xbf${PLAIN//$'\n'/\\r\\n}\r\n"
	reads_as_plain "# old Mac\r${PLAIN//$'\n'/\\r}"
	reads_as_plain "\n \t\n\t${PLAIN// / \\t} \n\n"
	reads_as_plain "#link x netdev y\n${PLAIN//$'\n'/ # caf\\xe9 timeout\\n}\n  # end"
	reads_as_plain 'LINK Ab0 NetDev Eth0
		Link b UDP_Checksum No MAC 52-54-00-AB-CD-EF
		link c Connect 2001:DB8:0::A netdev Eth0 TYPE Skiff_IB'
	echo 'link d Loopback WIRE TLS yes netdev Eth1 type Skiff_TCP' >"$FILE"
	expect_eq "$(skiff-links check "$FILE")" "$OVER_TCP" "a TCP link"
	echo 'link e Max_Inline_Data 0 netdev Eth2 MAX_QP 016 Strict Yes' >"$FILE"
	expect_eq "$(skiff-links check "$FILE")" "$STRICT_LINK" "a strict link"
}

# wrong LINE PATTERN: it is named, and the lines around it still count.
wrong()
{
	local status=0

	printf 'link a netdev n0\r\n\r\n%b\r\nlink z netdev n9\r\n' "$1" >"$FILE"
	skiff-links check "$FILE" >"$TMP/out" 2>"$TMP/err" || status=$?
	expect_eq "$status" 1 "the status for '$1'"
	[[ $(<"$TMP/err") == "$FILE:3: "*"$2"* ]] || fail "'$1' gave: $(<"$TMP/err")"
	expect_eq "$(<"$TMP/out")" "link a type skiff netdev n0 udp_checksum on
link z type skiff netdev n9 udp_checksum on" "the links around '$1'"
}

errors()
{
	local ib='link b type skiff_ib netdev n1'

	wrong 'switch b' 'unknown statement "switch"'
	wrong 'link # b' 'needs a name'
	wrong 'link -b netdev n1' 'not "-b"'
	wrong "link b$(printf %063d 0) netdev n1" 'up to 62'
	wrong 'link b netdev=n1' 'a blank goes before a value'
	wrong 'link b netdev n1 speed 1' 'unknown keyword "speed"'
	wrong 'link b netdev n1 netdev n2' 'given twice'
	wrong 'link b netdev' '"netdev" needs'
	wrong 'link b netdev "n1"' 'none of /:%"'
	wrong 'link b netdev n1:1' 'none of /:%"'
	wrong 'link b netdev n234567890123456' 'up to 15'
	wrong 'link b netdev n1\x1b[2J' 'not "n1\x1b[2J"'
	wrong 'link b netdev n1\0 udp_checksum off' 'NUL'
	wrong 'link b' 'either "netdev" or "mac"'
	wrong 'link b netdev n1 mac 02:00:00:00:00:01' 'either "netdev" or "mac"'
	wrong 'link b mac 02:00:00:00:00:0g' '"mac" takes'
	wrong 'link b netdev n1 type rxe' 'skiff, skiff_ib or skiff_tcp'
	wrong 'link b netdev n1 tls on' 'only for "type skiff_tcp"'
	wrong 'link b netdev n1 loopback on' 'direct or wire'
	wrong 'link b netdev n1 strict very' 'on or off'
	wrong 'link b netdev n1 max_qp' '"max_qp" needs a number'
	wrong 'link b netdev n1 max_qp 4k' 'digits alone, not "4k"'
	wrong 'link b netdev n1 max_qp -1' 'digits alone'
	wrong 'link b netdev n1 max_qp 99999999999999999999' 'digits alone'
	wrong 'link b netdev n1 max_qp 8 max_qp 9' 'given twice'
	wrong 'link b netdev n0 type skiff_tcp' 'line 1 gives this NIC a skiff link'
	wrong 'link b netdev n1 udp_checksum 2' 'on or off'
	wrong 'link b netdev n1 connect 192.0.2.1' 'only for "type skiff_ib"'
	wrong "$ib udp_checksum on" 'only for "type skiff"'
	wrong "$ib connect 192.0.2.1/24" 'an IPv4 or IPv6 address'
	wrong "$ib timeout 5" 'needs "connect"'
	wrong "$ib connect 192.0.2.1 timeout 2" '3 to 3600'
	wrong "$ib connect 192.0.2.1 timeout 4294967301" '3 to 3600'
	wrong 'link a netdev n1' 'line 1 has the name'
	wrong 'link b netdev n0' 'line 1 gives this NIC'
}

limits()
{
	local i

	for i in {1..257}; do
		echo "link l$i netdev n$i"
	done >"$FILE"
	refused ':257: the limit is 256 links' skiff-links check "$FILE"
	printf '%65536s' 'link a netdev n' >"$FILE"
	expect_eq "$(skiff-links check "$FILE")" "link a type skiff netdev n udp_checksum on" "64 KiB"
	echo >>"$FILE"
	refused 'the limit is 65536 bytes' skiff-links check "$FILE"
	printf '\xff\xfel\0' >"$FILE"
	refused 'UTF-16' skiff-links check "$FILE"
	[[ $(skiff-links check /dev/null 2>&1) == *'lists no links' ]]
	refused 'No such file' skiff-links check "$TMP/missing"
}

applied()
{
	local mac=02:00:00:00:00:05 roce=${TAG}r ib=${TAG}i

	load_driver
	load_module bridge
	two_nics
	ip_on a link set "${NIC[a]}" address $mac
	ip_on a link add borrower address $mac type bridge
	cat >"$FILE" <<-END
	link ${TAG}x netdev absent
	link $roce mac $mac udp_checksum off strict on max_qp_rd_atom 16
	link $ib type skiff_ib netdev ${NIC[a]} connect ${IP4[b]}
	END
	defer delete_link a "$roce"
	defer delete_link a "$ib"
	refused ':1: .* no NIC is called absent' on a skiff-links apply "$FILE"
	expect_eq "$(<"/sys/class/infiniband/$roce/parent")" "${NIC[a]}" "the NIC"
	expect_eq "$(<"/sys/class/infiniband/$roce/udp_checksum")" 0 "udp_checksum"
	says 'strict: +on.*max_qp_rd_atom: +16' on a skiffctl set "$roce"
	[[ $(on a skiffctl show "$ib") == *"${IP4[b]}"* ]]

	sed -i 1d "$FILE"
	on a skiff-links apply "$FILE"

	echo "link $roce mac $mac loopback wire" >"$FILE"
	on a skiff-links apply "$FILE"
	says 'loopback: +wire.*strict: +on' on a skiffctl set "$roce"
	echo "link $roce mac $mac loopback direct strict off" >"$FILE"
	on a skiff-links apply "$FILE"
	says 'loopback: +direct.*strict: +off' on a skiffctl set "$roce"

	echo "link $roce netdev borrower" >"$FILE"
	refused 'is not a skiff link on borrower' on a skiff-links apply "$FILE"
	echo "link $ib netdev ${NIC[a]}" >"$FILE"
	refused 'is not a skiff link on' on a skiff-links apply "$FILE"
	echo "link ${TAG}x netdev ${NIC[a]}" >"$FILE"
	refused 'File exists' on a skiff-links apply "$FILE"
	ip_on a link add twin address $mac type veth
	echo "link ${TAG}x mac $mac" >"$FILE"
	refused 'both .* have the address' on a skiff-links apply "$FILE"
}

check "line ends, blanks, comments and letter case" spellings
check "a wrong line is named, and costs no other" errors
check "the limits" limits
check "apply makes what it can, and names the rest" applied
