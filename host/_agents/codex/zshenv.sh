# Written by `offcut setup codex`. The zsh that Codex starts reads this, and runs its command through Offcut.
# The variables that lead here are first put back, so that every later file and shell is as it would be without us.
@RESTORE@
# A zsh whose parent is a login shell has been started by the user's profile.
if [[ -z ${OFFCUT_WRAPPER+set} && -n ${ZSH_EXECUTION_STRING+set} && $# -eq 0 && ! -t 1 && -x @WRAPPER@ &&
    ! ( -r /proc/$PPID/cmdline && ${${(0)"$(</proc/$PPID/cmdline)"}[2]} == -lc ) ]]; then
    if [[ -o login ]]; then
        exec @WRAPPER@ "$ZSH_ARGZERO" -l -c "$ZSH_EXECUTION_STRING"
    fi
    exec @WRAPPER@ "$ZSH_ARGZERO" -c "$ZSH_EXECUTION_STRING"
fi
if [[ -r ${ZDOTDIR-$HOME}/.zshenv ]]; then
    source "${ZDOTDIR-$HOME}/.zshenv"
fi
