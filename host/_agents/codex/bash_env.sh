# Written by `offcut setup codex --wrap`. Every bash that Codex starts reads this; only the outermost is wrapped.
{ # Its stderr is put aside, or `set -x` would show these lines.
    if [[ -z ${OFFCUT_WRAPPER+set} && -n ${BASH_EXECUTION_STRING+set} && $# -eq 0 ]]; then
        export OFFCUT_WRAPPER=
        if [[ ! -t 1 && -x @WRAPPER@ ]]; then
            exec @WRAPPER@ "$BASH" --norc -c "$BASH_EXECUTION_STRING" "$0" 2>&217 217>&-
        fi
    fi
} 217>&2 2>/dev/null
