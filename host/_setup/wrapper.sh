#!@INTERPRETER@
# Written by `offcut setup`. Runs a client's shell call through Offcut, or plainly if Offcut cannot start.
# With -p, exported functions, options and BASH_ENV do not change this script. Its own variables have a prefix,
# since assigning to one that is exported would change it for the command.

__offcut_wrap=yes
@CHOOSE@

# bash has overwritten the options that it was given, but the first line saved them.
[ -n "$__offcut_shellopts" ] && set -- /usr/bin/env "SHELLOPTS=$__offcut_shellopts" "$@"
[ -n "$__offcut_bashopts" ] && set -- /usr/bin/env "BASHOPTS=$__offcut_bashopts" "$@"
unset __offcut_shellopts __offcut_bashopts
export -n SHELLOPTS BASHOPTS
[ $__offcut_wrap = yes ] || exec "$@"

__offcut_python=@PYTHON@
__offcut_start=@START@

# After `exec` there is no way back, so the interpreter is tried first, unless it is plainly as set-up found it.
[[ -x $__offcut_python && -z $LD_LIBRARY_PATH$LD_PRELOAD && @UNCHANGED@ ]] ||
    [[ $(exec "$__offcut_python" -V 2>/dev/null) == Python* ]] || exec "$@"
[ -d @LIBRARY@ ] || "$__offcut_python" -I -S -c '' 2>/dev/null || exec "$@"
exec "$__offcut_python" -I -S -c "$__offcut_start" "${LC_CTYPE+=$LC_CTYPE}" "$@"
