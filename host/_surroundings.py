"""What a process finds around it: our variables, its reader, and the settings files. A leaf, since every call looks."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

WRAPPER_VARIABLE = "OFFCUT_WRAPPER"
"""Under a client wrapper: the identity of the pipe that leads to the model, and its limits in tokens and bytes."""
TOKEN_VARIABLE = "OFFCUT_TOKEN"
LAUNCH_VARIABLE = "OFFCUT_LAUNCH"
DEBUG_VARIABLE = "OFFCUT_DEBUG"
TRIAL_VARIABLE = "OFFCUT_TRIAL"
"""Set by `offcut doctor`, whose trials follow no rule and count in no account."""

PROJECT_FILE = ".offcut.toml"
_VARIABLES_OF_A_SHORT_CALL = (
    "OFFCUT_MAX_TOKENS",
    "OFFCUT_MASK_SECRETS",
    "OFFCUT_KEEP_ACCOUNT",
    "OFFCUT_ARCHIVE",
    TRIAL_VARIABLE,
)
_CLAUDES_VARIABLES = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID")
_AGENT_VARIABLES = ("AI_AGENT", *_CLAUDES_VARIABLES, "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE", LAUNCH_VARIABLE)
"""Clients set these for the commands that they run."""


def is_under_an_agent() -> bool:
    """Whether an agent's client has started this process, or one above it."""
    return any(name in os.environ for name in (WRAPPER_VARIABLE, *_AGENT_VARIABLES))


def is_wrapped() -> bool:
    """Whether a client wrapper is above this process."""
    return bool(os.environ.get(WRAPPER_VARIABLE))


def is_under_claude_code() -> bool:
    return any(name in os.environ for name in _CLAUDES_VARIABLES) or os.environ.get("AI_AGENT", "").startswith("claude")


def is_watched() -> bool:
    """Whether a person reads our output as it comes. An agent's client may give its commands a terminal too."""
    return os.isatty(1) and not is_under_an_agent()


def users_file(env: Mapping[str, str]) -> str:
    folder = env.get("XDG_CONFIG_HOME", "")
    if not os.path.isabs(folder):  # XDG says to ignore a relative one.
        folder = f"{env.get('HOME') or os.path.expanduser('~')}/.config"
    return f"{folder}/offcut/config.toml"


def projects_file(cwd: str | os.PathLike[str]) -> str:
    """The nearest, in this folder or above it but within its repository. Empty if there is none."""
    try:
        folder = os.path.abspath(cwd)
    except OSError:  # The working folder has been deleted.
        return ""
    while not os.path.lexists(path := os.path.join(folder, PROJECT_FILE)):
        # Codex's sandbox puts an empty `.git` in each folder that it may write.
        is_the_top = os.path.exists(f"{folder}/.git/HEAD") or os.path.isfile(f"{folder}/.git")
        if is_the_top or folder == os.path.dirname(folder):
            return ""
        folder = os.path.dirname(folder)
    return path


def has_settings() -> bool:
    """Whether this process has any that could bear on a short call."""
    is_set = any(map(os.environ.get, _VARIABLES_OF_A_SHORT_CALL))
    return is_set or os.path.lexists(users_file(os.environ)) or bool(projects_file(os.curdir))
