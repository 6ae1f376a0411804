# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Certificates, and a tlshd for each host. The files are in TLS_DIR.

TLS_DIR=$TMP/tls
declare -A TLSHD=()

need_tls()
{
	need openssl tlshd
	load_module tls
	# Without udev, nothing else loads the CPU's AES.
	modprobe -q aesni_intel || true
	mkdir -p "$TLS_DIR"
}

new_key()
{
	openssl genpkey -quiet -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$TLS_DIR/$1.key"
}

# new_authority NAME
new_authority()
{
	new_key "$1"
	openssl req -x509 -key "$TLS_DIR/$1.key" -subj "/CN=$1" -days 2 -out "$TLS_DIR/$1.pem"
}

# certified_name IPV6-ADDRESS, which has a "::".
certified_name()
{
	local -a head tail
	local digits i

	IFS=: read -ra head <<<"${1%::*}"
	IFS=: read -ra tail <<<"${1#*::}"
	while ((${#head[@]} + ${#tail[@]} < 8)); do
		head+=(0)
	done
	printf -v digits %04x "${head[@]/#/0x}" "${tail[@]/#/0x}"
	for ((i = 31; i >= 0; i--)); do
		printf %s. "${digits:i:1}"
	done
	echo ip6.arpa
}

# new_certificate NAME AUTHORITY IPV4-ADDRESS[,DNS:NAME] [OPTION...]
new_certificate()
{
	new_key "$1"
	openssl req -x509 -key "$TLS_DIR/$1.key" -subj "/CN=$1" -days 2 -out "$TLS_DIR/$1.pem" \
		-CA "$TLS_DIR/$2.pem" -CAkey "$TLS_DIR/$2.key" \
		-addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:$3" "${@:4}"
}

# tlshd_config HOST CERTIFICATE [AUTHORITY]: write HOST.conf. In a namespace, "on" has that
# for /etc/tlshd.conf.
tlshd_config()
{
	local role

	for role in client server; do
		cat <<-END
		[authenticate.$role]
		x509.truststore=$TLS_DIR/${3:-ca}.pem
		x509.certificate=$TLS_DIR/$2.pem
		x509.private_key=$TLS_DIR/$2.key
		END
	done >"$TLS_DIR/$1.conf"
	[[ ${NS[$1]} && ! -e /etc/netns/${NS[$1]} ]] || return 0
	mkdir -p "/etc/netns/${NS[$1]}"
	defer rm -r "/etc/netns/${NS[$1]}"
	ln -s "$TLS_DIR/$1.conf" "/etc/netns/${NS[$1]}/tlshd.conf"
}

# Of the generic netlink sockets, only tlshd's has joined a group.
tlshd_listens()
{
	[[ $(on "$1" cat /proc/net/netlink) =~ $'\n'[0-9a-f]+\ 16\ +[0-9]+\ +0*[1-9a-f] ]]
}

stop_tlshd()
{
	[[ -z ${TLSHD[$1]:-} ]] || stop "${TLSHD[$1]}"
	wait_for not tlshd_listens "$1"
}

# start_tlshd HOST: with HOST.conf, in the place of any that it has.
start_tlshd()
{
	stop_tlshd "$1"
	daemon "$1" tlshd -s -c "$TLS_DIR/$1.conf"
	TLSHD[$1]=$!
	wait_for tlshd_listens "$1"
}

# certify HOST: a certificate for its addresses from the authority "ca", and a tlshd with that.
certify()
{
	need_tls
	[[ -e $TLS_DIR/ca.pem ]] || new_authority ca
	new_certificate "$1" ca "${IP4[$1]}${IP6[$1]:+,DNS:$(certified_name "${IP6[$1]}")}"
	tlshd_config "$1" "$1"
	start_tlshd "$1"
}
