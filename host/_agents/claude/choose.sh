# Claude Code also puts this before hooks and MCP servers. Only what is surely a tool call is wrapped.
[ $# -eq 2 ] && [ "$1" = -- ] && shift
if [ $# -eq 1 ]; then
    __offcut_shell=${CLAUDE_CODE_SHELL:-$SHELL}
    case $__offcut_shell in */bash | */zsh) [ -x "$__offcut_shell" ] ;; *) false ;; esac || __offcut_shell=$BASH
    case $AI_AGENT in *_harness) __offcut_shell=$BASH ;; esac
    # The end is cut off by number, since bash takes quadratic time to cut by pattern.
    __offcut_end=${1:$((${#1} > 2000 ? ${#1} - 2000 : 0))}
    [[ $AI_AGENT == *_agent && $__offcut_end =~ pwd\ -P\ \>\|\ [^[:cntrl:]]*$ ]] || __offcut_wrap=no
    set -- "$__offcut_shell" -c "$1"
else
    __offcut_wrap=no
fi
