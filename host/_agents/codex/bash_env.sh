# Written by `offcut setup codex`. The bash that Codex starts reads this, and runs its command through Offcut.
{ # Its stderr is put aside, or `set -x` would show these lines.
    __offcut_started_by=$_
    __offcut_restore() {
        @RESTORE@
    }
    # The user's profile may start a bash too. That is deeper, or in a newer bash has only its parent to show it.
    __offcut_flag=
    { builtin read -rd '' __offcut_flag && builtin read -rd '' __offcut_flag; } < "/proc/$PPID/cmdline" || :
    if [[ -z ${OFFCUT_WRAPPER+set} && -n ${BASH_EXECUTION_STRING+set} && $# -eq 0 && ! -t 1 &&
        $SHLVL -le 2 && $__offcut_flag != -lc && -x @WRAPPER@ ]]; then
        if shopt -q login_shell; then
            # The profile has run, and must not run again. So the next bash comes here for all that it has defined.
            __offcut_traps=$(trap -p)
            trap - DEBUG
            exec 58< <(
                __offcut_ifs=$(declare -p IFS || echo unset IFS)
                IFS=$'\n'
                for __offcut_name in $(compgen -v); do
                    case $__offcut_name in
                    _ | __offcut_* | BASH | BASH_* | BASHOPTS | BASHPID | DIRSTACK | EPOCHREALTIME | EPOCHSECONDS) ;;
                    EUID | FUNCNAME | GROUPS | HISTCMD | LINENO | PIPESTATUS | PPID | RANDOM | SECONDS) ;;
                    IFS | SHELLOPTS | SHLVL | SRANDOM | UID) ;;
                    *) declare -p "$__offcut_name" ;;
                    esac
                done
                echo shopt -s extglob # A function may need it to be read at all.
                declare -f; alias -p; shopt -p; set +o
                printf '%s\n' "$__offcut_ifs" "$__offcut_traps"
            )
            export __offcut_has_a_profile=1
        else
            __offcut_restore
            # Only a shell leaves `_` in the environment. If none has started Codex, then set-up's SHLVL has kept this
            # bash from being a first one, which reads .bashrc in the sandbox.
            [[ $__offcut_started_by != "$0" ]] || SHLVL=1
        fi
        export -n __offcut_started_by __offcut_flag __offcut_traps
        export -nf __offcut_restore
        exec @WRAPPER@ "$BASH" -c "$BASH_EXECUTION_STRING" "$0" 2>&57 57>&-
    fi
    if [[ -n ${__offcut_has_a_profile-} ]]; then
        eval "$(command -p cat <&58)"
        exec 58<&-
    fi
    __offcut_restore
    unset __offcut_started_by __offcut_flag __offcut_has_a_profile
    unset -f __offcut_restore
} 57>&2 2>/dev/null
@READ@
