#!/bin/bash -p
# Written by `offcut setup`. Runs a client's shell call through Offcut, or plainly if Offcut cannot start.
# With -p, exported functions and BASH_ENV reach the command without changing this script.

@CHOOSE@

python=@PYTHON@
start=@START@

# Python takes this ticket just before it starts the command. If the ticket is still there when Python has ended,
# the command has not run.
[ -x "$python" ] && { exec 217<<<ticket; } 2>/dev/null || exec "$@"

(trap - INT QUIT; exec "$python" -I -S -c "$start" "$@") <&0 &
child=$! received=
for signal in INT TERM HUP; do
    trap "received=$signal interrupted=1; kill -s $signal $child 2>/dev/null" $signal
done
while interrupted=; wait $child 2>/dev/null; status=$?; [ -n "$interrupted" ]; do
    kill -0 $child 2>/dev/null || { wait $child 2>/dev/null; status=$?; break; }
done
trap - INT TERM HUP

if [ -n "$received" ]; then
    [ $status -gt 128 ] && kill -s $received $$
elif read -r -u 217 _; then
    exec "$@" 217<&-
fi
exit $status
