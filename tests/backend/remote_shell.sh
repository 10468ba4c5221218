#!/bin/sh
# Stands in for ssh: prints a banner, joins its arguments and gives them to a shell in another
# session and folder, where the host cannot kill it. The first argument is that side's TMPDIR.
export TMPDIR="$1"
shift
printf 'Welcome to the board!\nLast login: never'
cd / && setsid --fork --wait sh -c "$*"
