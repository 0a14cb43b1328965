"""The way from Codex's shell into the wrapper: a start-up file of ours, named by BASH_ENV or by zsh's ZDOTDIR.

Codex has checked its rules by the time that the shell reads it. It then hands over to the user's own start-up files.
"""

from __future__ import annotations

import fnmatch
import os
import pwd
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..._setup.edits import read_file
from ..._setup.parts import SCRIPTS, Additions, Script, SetupOptions, Traces, scripts_root
from ..._setup.scripts import EXACT_SUCCESSES, template, wrapper
from ..._setup.settings import ClientSettings, KeyPath
from . import is_trusted, users_folder

POLICY = ("shell_environment_policy",)
VARIABLES = (*POLICY, "set")
_BASH_ENV, _SHLVL, _ZDOTDIR = ((*VARIABLES, name) for name in ("BASH_ENV", "SHLVL", "ZDOTDIR"))
_ZSH_FOLDER = "offcut-zsh"
"""It lies beside the settings, and not among our scripts: were it gone, zsh would read none of the user's files."""
_OUR_VALUES: dict[KeyPath, str] = {_BASH_ENV: f"*/{SCRIPTS}/*", _ZDOTDIR: f"*/{_ZSH_FOLDER}"}
_KEY_FOR_SHELL = {"bash": _BASH_ENV, "zsh": _ZDOTDIR}


class ShellEntry:
    """That of the set-up in these settings. Writes nothing. Raises `OffcutError`."""

    def __init__(self, options: SetupOptions, settings: ClientSettings) -> None:
        self._options = options
        self._settings = settings
        self._shell = login_shell()
        self._key = _KEY_FOR_SHELL.get(os.path.basename(self._shell))
        self._zshenv = settings.path.with_name(_ZSH_FOLDER) / ".zshenv"

    @property
    def limitation(self) -> str:
        """Why it cannot cover the shell that Codex starts here; empty if it can."""
        if self._key is None:
            return f"Codex starts your login shell, {self._shell}, which is neither bash nor zsh"
        if self._key == _ZDOTDIR and self._options.project:
            return "only the user's set-up, `offcut setup codex`, can cover zsh"
        if self._is_the_users(self._key):
            return (
                f"{self._settings.path} has a {self._key[-1]} of your own; set it in the environment of Codex instead"
            )
        return ""

    @property
    def is_installed(self) -> bool:
        """Whether the settings lead the shell that Codex starts to us."""
        return self._key is not None and _is_ours(self._key, self._settings.get(self._key))

    def fits_successes(self, scripts: str) -> bool:
        """Whether it was set up with `--wrap`."""
        text = read_file(scripts_root() / scripts / "shell")
        return text is not None and EXACT_SUCCESSES not in text

    def additions(self, scripts: str) -> Additions:
        """`scripts` is the name of the set-up's own folder."""
        options, folder = self._options, scripts_root() / scripts
        keys: dict[KeyPath, str] = {}
        if (options.project or self._key) and not self._is_the_users(_BASH_ENV):
            # bash expands $HOME itself. Without SHLVL, it would read .bashrc in the sandbox, and not BASH_ENV.
            keys |= {_BASH_ENV: _bash_env(scripts, options), _SHLVL: "1"}
        if self._key is None or (options.project and self._key == _ZDOTDIR):
            return Additions(keys=keys)  # They are for colleagues. Here they would wrap an inner bash.
        text = wrapper("codex", options.max_tokens, exact_successes=not options.wrap)
        values = {"wrapper": shlex.quote(str(folder / "shell")), "restore": "; ".join(map(self._restore, _OUR_VALUES))}
        users_file = shlex.quote(self._users_value(_BASH_ENV))
        read = f"if [[ -r {users_file} ]]; then . {users_file}; fi" if self._users_value(_BASH_ENV) else ""
        bash_env = template(__file__, "bash_env.sh", read=read, **values)
        own = {
            folder / "shell": Script(text, "the shell wrapper"),
            folder / "bash-env": Script(bash_env, "the way from bash into the wrapper"),
        }
        if options.project or self._is_the_users(_ZDOTDIR):  # zsh expands nothing, so it would be a personal path.
            return Additions(own, keys)
        zshenv = Script(template(__file__, "zshenv.sh", **values), "the way from zsh into the wrapper")
        return Additions(own, keys | {_ZDOTDIR: str(self._zshenv.parent)}, plug_ins={self._zshenv: zshenv})

    def traces(self) -> Traces:
        """Without the scripts, whose folder the set-up chooses."""
        keys: list[KeyPath] = [key for key in _OUR_VALUES if _is_ours(key, self._settings.get(key))]
        likely = [_SHLVL] if _BASH_ENV in keys and self._settings.get(_SHLVL) == "1" else []
        return Traces(keys=keys, likely_keys=likely, plug_ins=[self._zshenv] if self._zshenv.is_file() else [])

    def obstacles(self) -> Iterator[str]:
        if self._key is None or self.limitation:
            return
        name = self._key[-1]
        if not passed_on([name], self._settings):
            yield f"shell_environment_policy.include_only keeps {name} from the shell; add it there"
        if not self._options.project and is_trusted(os.getcwd()):
            here = ClientSettings(Path.cwd() / ".codex/config.toml")
            if here.has(self._key) and not _is_ours(self._key, here.get(self._key)):
                yield f"{here.path} sets another {name}, which prevails here; remove that one"

    def is_outdated(self, scripts: str) -> bool:
        """Whether the user has since given the variable that leads to us a value which we do not put back."""
        if self._key is None or not self._users_value(self._key):
            return False
        entry = self._zshenv if self._key == _ZDOTDIR else scripts_root() / scripts / "bash-env"
        return self._restore(self._key) not in (read_file(entry) or "")

    def _is_the_users(self, key: KeyPath) -> bool:
        return self._settings.has(key) and not _is_ours(key, self._settings.get(key))

    def _users_value(self, key: KeyPath) -> str:
        """What the shell would have got in place of ours, which Codex gives us no way to learn later."""
        values = (users_settings().string(key), os.environ.get(key[-1], ""))
        value = next((each for each in values if each and not _is_ours(key, each)), "")
        return os.path.expanduser(os.path.expandvars(value)) if key == _BASH_ENV else value

    def _restore(self, key: KeyPath) -> str:
        """Shell text that takes our value of this variable away."""
        name, value = key[-1], self._users_value(key)
        action = f"export {name}={shlex.quote(value)}" if value else f"unset {name}"
        return f"case ${{{name}-}} in {_OUR_VALUES[key]}) {action} ;; esac"


def login_shell() -> str:
    """Codex takes it from the user database, not from SHELL, and replaces one that it does not know."""
    try:
        shell = pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:
        shell = ""
    if os.path.basename(shell) in ("bash", "zsh", "sh"):
        return shell
    return shutil.which("zsh" if sys.platform == "darwin" else "bash") or "/bin/sh"


def users_settings() -> ClientSettings:
    return ClientSettings(Path(users_folder()).absolute() / "config.toml")


def shell_environment(settings: ClientSettings) -> dict[str, str]:
    """What Codex gives its shell."""
    policy = users_settings().table(POLICY) | settings.table(POLICY)
    env = {} if policy.get("inherit") == "none" else dict(os.environ)
    env |= {name: value for name, value in settings.table(VARIABLES).items() if isinstance(value, str)}
    return {name: env[name] for name in passed_on(env, settings)}


def passed_on(variables: Iterable[str], settings: ClientSettings) -> list[str]:
    """Those that `include_only` lets through."""
    key = (*POLICY, "include_only")
    patterns = (settings if settings.has(key) else users_settings()).strings(key) or ["*"]
    return [name for name in variables if any(fnmatch.fnmatch(name.upper(), each.upper()) for each in patterns)]


def _bash_env(scripts: str, options: SetupOptions) -> str:
    """A project's value prevails, so for a colleague who lacks its scripts it leads on to their own set-up."""
    own, users = (f"$HOME/{SCRIPTS}/{name}/bash-env" for name in (scripts, "codex"))
    return f'$(f="{own}"; [ -e "$f" ] || f="{users}"; echo "$f")' if options.project else own


def _is_ours(key: KeyPath, value: object) -> bool:
    return isinstance(value, str) and fnmatch.fnmatchcase(value, _OUR_VALUES[key])
