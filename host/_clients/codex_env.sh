# Written by `offcut setup codex --wrap`. Every bash that Codex starts reads this; only the outermost is wrapped.
if [ -z "${OFFCUT_WRAPPER+set}" ] && [ -n "${BASH_EXECUTION_STRING+set}" ] && [ $# -eq 0 ]; then
    export OFFCUT_WRAPPER=
    if [ ! -t 1 ] && [ -x @WRAPPER@ ]; then
        exec @WRAPPER@ "$BASH" --norc -c "$BASH_EXECUTION_STRING"
    fi
fi
