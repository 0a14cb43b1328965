#!/bin/sh
# Written by `offcut setup`. Offers Offcut a tool's result. If Offcut cannot start, the client keeps its own.
@PYTHON@ -I -S -c @START@ 2>/dev/null
exit 0
