#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The commands of Documentation/tutorial.rst, as they are written there, print what it shows.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly TOP=$HERE/../../../..

# Times, process IDs, QP numbers and repeats differ from run to run.
generalise()
{
	sed -E 's/ \([0-9]+ times\)$//; s/[0-9]+/N/g'
}

follow()
{
	local line output=
	local -a lines

	[[ -e $TOP/Documentation/tutorial.rst ]] || skip "the manual is not here"
	need cc skiffctl
	load_driver skiff
	load_module dummy numdummies=0
	add_host a
	defer delete_link a skiff0
	mkdir -p "$TMP/tree/tools"
	cp -r "$TOP/tools/tutorial" "$TMP/tree/tools"
	cd "$TMP/tree"

	mapfile -t lines < <(sed -n 's/^    //p' "$TOP/Documentation/tutorial.rst")
	expect_ge "${#lines[@]}" 20 "lines of commands and output"
	for line in "${lines[@]}" "# true"; do
		if [[ $line == "# "* ]]; then
			expect_eq "$output" "" "what the page does not show"
			echo "$line"
			output=$(on a bash -c "${line#\# }" 2>&1 | generalise) || true
		else
			expect_eq "${output%%$'\n'*}" "$(generalise <<<"$line")" "the output"
			output=$(tail -n +2 <<<"$output")
		fi
	done
}

check "the tutorial finds its three bugs" follow
