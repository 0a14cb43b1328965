"""What a process finds around it: our variables, the clients above it, and the settings files. A leaf."""

from __future__ import annotations

import os
import stat

from .._base.project import is_repository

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

SCRIPTS = ".local/share/offcut"
"""Where set-up installs its scripts, below the home folder."""
PROJECT_FILE = ".offcut.toml"
_LARGEST_FILE = 1 << 18
_VARIABLES_OF_A_SHORT_CALL = (
    "OFFCUT_MAX_TOKENS",
    "OFFCUT_MASK_SECRETS",
    "OFFCUT_KEEP_ACCOUNT",
    "OFFCUT_ARCHIVE",
    TRIAL_VARIABLE,
)


class _Signs:
    """How a command can tell that a client has started it."""

    def __init__(self, *variables: str, agent_prefix: str = "", appends_to_a_file: bool = False) -> None:
        self.variables = variables
        """The client sets one of these."""
        self.agent_prefix = agent_prefix
        """Or it sets `AI_AGENT` to a value that begins so."""
        self.appends_to_a_file = appends_to_a_file
        """Whether it gives a command one file for both streams, and not pipes."""

    def are_present(self) -> bool:
        is_named = bool(self.agent_prefix) and os.environ.get("AI_AGENT", "").startswith(self.agent_prefix)
        return is_named or any(name in os.environ for name in self.variables)


CLIENTS = {
    "codex": _Signs("CODEX_THREAD_ID"),
    "gemini": _Signs("GEMINI_CLI"),
    "claude": _Signs("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", agent_prefix="claude", appends_to_a_file=True),
    "opencode": _Signs("OPENCODE"),
    "copilot": _Signs("COPILOT_CLI"),
}
"""Every client, by the name of its module in `_agents`. If one runs inside another, the account uses the first."""


def clients_above() -> list[str]:
    """The clients that have started this process, or one above it."""
    return [name for name, signs in CLIENTS.items() if signs.are_present()]


def is_under_an_agent() -> bool:
    """Whether any agent's client, listed or not, has started this process or one above it."""
    return any(name in os.environ for name in (WRAPPER_VARIABLE, LAUNCH_VARIABLE, "AI_AGENT")) or bool(clients_above())


def is_wrapped() -> bool:
    """Whether a client wrapper is above this process."""
    return bool(os.environ.get(WRAPPER_VARIABLE))


def client_appends_to_a_file() -> bool:
    """Whether a file may be what leads to the model. A wrapper puts a pipe in its place."""
    return not is_wrapped() and any(CLIENTS[name].appends_to_a_file for name in clients_above())


def is_watched() -> bool:
    """Whether a person reads our output as it comes. An agent's client may give its commands a terminal too."""
    return os.isatty(1) and not is_under_an_agent()


def users_file(env: Mapping[str, str]) -> str:
    folder = env.get("XDG_CONFIG_HOME", "")
    if not os.path.isabs(folder):  # XDG says to ignore a relative one.
        folder = f"{env.get('HOME') or os.path.expanduser('~')}/.config"
    return f"{folder}/offcut/config.toml"


def projects_file(cwd: str | os.PathLike[str]) -> str:
    """The nearest project file, in this folder or above it but within its repository. Empty if there is none."""
    try:
        folder = os.path.abspath(cwd)
    except OSError:  # The working folder has been deleted.
        return ""
    while not os.path.lexists(path := os.path.join(folder, PROJECT_FILE)):
        if is_repository(folder) or folder == os.path.dirname(folder):
            return ""
        folder = os.path.dirname(folder)
    return path


def is_another_users(path: str) -> bool:
    """A link is judged together with what it leads to."""
    try:
        return any(found.st_uid != os.geteuid() for found in (os.lstat(path), os.stat(path)))
    except OSError:  # Reading it names the cause.
        return False


def text_of_own_file(path: str) -> str:
    """The text of a settings file; empty if there is none. Raises `OSError` or `ValueError`."""
    try:
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    if not stat.S_ISREG(found.st_mode) or found.st_size > _LARGEST_FILE:  # Opening a FIFO would hang every command.
        raise ValueError(f"it is no regular file of up to {_LARGEST_FILE} bytes")
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_LARGEST_FILE)


def has_settings() -> bool:
    """Whether this process has any settings that could bear on a short call."""
    is_set = any(map(os.environ.get, _VARIABLES_OF_A_SHORT_CALL))
    return is_set or os.path.lexists(users_file(os.environ)) or bool(projects_file(os.curdir))
