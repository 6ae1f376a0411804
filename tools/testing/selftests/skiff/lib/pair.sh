# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2004,SC2034 # hosts.sh declares and reads the arrays
#
# Tests whose hosts a and b may be two machines. Both run the script: a goes
# through the cases, and b does what a asks with "at". Each is told
#
#	RIG_ROLE		a or b
#	RIG_NIC			its NIC
#	RIG_ADDR, RIG_PEER	its IPv4 address, and the other's
#	RIG_SHARED		a directory that both see

paired()
{
	[[ ${RIG_PEER:-} ]]
}

# at HOST COMMAND...: run one of the script's functions on that host's machine.
# On another machine, its failure is the end of the test there.
at()
{
	if ! paired || [[ $1 == "$RIG_ROLE" ]]; then
		"${@:2}"
		return
	fi
	shift
	echo "${*@Q}" >"$mailbox.draft"
	mv "$mailbox.draft" "$mailbox.request"
	DEADLINE=$((2 * DEADLINE)) wait_for any_exists "$mailbox".{reply,closed}
	[[ -e $mailbox.reply ]] || fail "the other machine has failed: $(<"$mailbox.output")"
	cat "$mailbox.reply"
	rm "$mailbox.reply"
}

any_exists()
{
	local file

	for file; do
		[[ ! -e $file ]] || return 0
	done
	return 1
}

# Jobs that a request starts keep its output open, so that is a local file.
serve_requests()
{
	local request

	while true; do
		DEADLINE=86400 wait_for any_exists "$mailbox".{request,done}
		[[ -e $mailbox.request ]] || break
		request=$(<"$mailbox.request")
		rm -f "$mailbox.request" "$TMP/output"
		eval "$request" >"$TMP/output" 2>&1
		cp "$TMP/output" "$mailbox.output"
		mv "$mailbox.output" "$mailbox.reply"
	done
}

close_mailbox()
{
	cp "$TMP/output" "$mailbox.output"
	touch "$mailbox.closed"
}

dismiss_peer()
{
	touch "$mailbox.done"
	wait_for any_exists "$mailbox.closed"
	rm -f "$mailbox".*
}

# pair_up: hosts a and b, without links. Only a returns from here.
pair_up()
{
	paired || skip "needs two machines"
	mailbox=$RIG_SHARED/${0##*/}
	if [[ $RIG_ROLE == a ]]; then
		IP4=([a]=$RIG_ADDR [b]=$RIG_PEER)
		defer dismiss_peer
	else
		IP4=([b]=$RIG_ADDR [a]=$RIG_PEER)
		touch "$TMP/output"
		defer close_mailbox
	fi
	NS[$RIG_ROLE]=
	NIC[$RIG_ROLE]=$RIG_NIC
	[[ $RIG_ROLE == b ]] || return 0

	ONLY='' check "does what the other machine asks" serve_requests
	exit
}

# link_machines: a link on each. b's clean-up then runs along with a's.
link_machines()
{
	local host

	defer at b run_deferred
	for host in a b; do
		at "$host" add_link "$host" "$DRIVER"
		at "$host" wait_ready "$host"
	done
}

two_machines()
{
	pair_up
	link_machines
}

# server_and_client: two machines if there are two. Otherwise the server b is
# the initial namespace, the only one that the kernel's storage targets serve.
server_and_client()
{
	if paired; then
		two_machines
		return
	fi
	NS[b]=
	add_host a
	join_hosts
	link_hosts a b
}

# For initiators that know no namespaces either: on one machine, a is b.
client_in_initial_namespace()
{
	paired && return
	NS[a]=
	DEV[a]=${DEV[b]}
	IP4[a]=${IP4[b]}
}
