# Claude Code also puts this before hooks and MCP servers. Only what is surely a tool call is wrapped.
[ $# -eq 1 ] || exec "$@"
shell=${CLAUDE_CODE_SHELL:-$SHELL}
case $shell in */bash | */zsh) [ -x "$shell" ] ;; *) false ;; esac || shell=$BASH
case $AI_AGENT in *_harness) exec "$BASH" -c "$1" ;; *_agent) ;; *) exec "$shell" -c "$1" ;; esac
case ${1##*$'\n'} in *'pwd -P >| '*) ;; *) exec "$shell" -c "$1" ;; esac
set -- "$shell" -c "$1"
