#!/bin/sh
# Written by `offcut setup`. Offers Offcut a tool's result, or with `before` a call that may hold one of its markers.
# If Offcut cannot start, the client goes on as it would without it.
ask() {
    @PYTHON@ -I -S -c @START@ 2>/dev/null
}
if [ "$1" = before ]; then
    event=$(cat)
    case $event in *masked:*) printf %s "$event" | ask ;; esac
else
    ask
fi
exit 0
