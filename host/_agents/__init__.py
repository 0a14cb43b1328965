"""All that is known of the agents' clients, in a module for each. A leaf.

A client's module has the name of its row in `_surroundings.CLIENTS`, and holds these:

- `Facts`, a `ClientFacts`: its limits and permission rules. Every command under that client loads them, so the module
  must be a leaf.
- `reply(event, max_tokens)`, if the client offers a hook its tools' results. It runs after every call, so it imports
  only leaves and the standard library until a result is long.
- `make_setup(name)`, which gives its `ClientSetup`.

A client that outgrows one file becomes a package, with `reply` in `hook.py` and `make_setup` in `setup.py`.
"""

from __future__ import annotations

import os
import sys

from .._surroundings import clients_above

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from typing import Any

    from .._setup.setup import ClientSetup

    RuleFile = tuple[str, str, Callable[[str], Iterator[str]]]
    """A path, a word without which it has no rule for us, and what gives its rules as regular expressions."""

EXCERPT_BYTES = 10_000
"""The usual ceiling of the excerpt that a wrapper or a hook gives."""
END_OF_WORD = r"(?: |\Z)"
_LOWEST_LIMIT = 30_000
"""Of all the clients. It is assumed for one whose limit is unknown, so as not to overstate a saving."""


class ClientFacts:
    """What a client does with a shell call. The defaults suit an unknown client."""

    failure_limit = sys.maxsize
    """A further limit on the output of a failed command, in characters."""
    keeps_successes = False
    """Whether it saves a successful command's long output, and tells the model where."""
    head_share = 0.5
    """How much of what it shows of long output is the beginning. The rest is the end."""
    shell_tool = "bash"
    """What its hooks call the tool that runs a `command`."""
    remembered_bytes = 0
    """If it later cuts old results to a beginning, how long that is."""

    def limit(self) -> int:
        """The most bytes of a command's output that it shows uncut; 0 if it has no limit."""
        return _LOWEST_LIMIT

    def kept(self, size: int, failed: bool) -> list[range]:
        """Which of so many bytes would reach the model without us."""
        return self.ends(size, min(self.limit() or size, self.failure_limit if failed else size))

    def ends(self, size: int, most: int) -> list[range]:
        """Which of so many bytes it keeps, if it keeps no more than `most`."""
        head = int(most * self.head_share)
        return [range(size)] if size <= most else [range(head), range(size - most + head, size)]

    def rule_files(self) -> Iterable[RuleFile]:
        """The files that may have rules which forbid a command, or ask about it."""
        return ()


def client_module(client: str, part: str = "") -> Any:
    """Import a client's module. If that is a package, `part` names its `hook` or `setup`."""
    __import__(name := f"{__name__}.{client}")  # `importlib` is no builtin module.
    if part and hasattr(sys.modules[name], "__path__"):
        __import__(name := f"{name}.{part}")
    return sys.modules[name]


def facts_of(client: str) -> ClientFacts:
    return client_module(client).Facts()


def setup_of(client: str) -> ClientSetup:
    return client_module(client, "setup").make_setup(client)


def facts_above() -> ClientFacts:
    """Those of the client that has started this process, or else of an unknown one."""
    return next(map(facts_of, clients_above()), ClientFacts())


def kept_by_client(size: int, failed: bool) -> list[range]:
    """`ClientFacts.kept` of the client that has started this process."""
    return facts_above().kept(size, failed)


def refusal_by_client_rules(command: str | Sequence[str]) -> str:
    """Empty unless the client that has started this process has a rule against a program of this command.

    A client matches its rules against what the model has typed, so `offcut run -- git push` would pass a rule for
    `git push`. Offcut refuses to run such a command, and the model then gives it to the client plainly.
    """
    files = (file for client in sorted(clients_above()) for file in facts_of(client).rule_files())
    for path, word, rules_in in files:
        if word not in (text := text_of_settings(path)):
            continue
        import re

        from ..._base.shell_text import commands_in  # Not at the top: it would load before a wrapper's child starts.

        try:
            rules = [re.compile(rule, re.DOTALL) for rule in rules_in(text)]
        except (ValueError, SyntaxError, TypeError, AttributeError, re.error):
            continue  # The client cannot read it either.
        for words in commands_in(command):
            spellings = (" ".join(words), " ".join([os.path.basename(words[0]), *words[1:]]))
            if any(rule.match(spelling) for rule in rules for spelling in spellings):
                return (
                    f"a rule in {path} forbids this `{words[0][:40]}` command or asks about it, and would not see it"
                    " inside offcut; nothing was run, so give the command without offcut"
                )
    return ""


def rule_for_glob(glob: str) -> Iterator[str]:
    """The glob as a regular expression. One for every command gives none: the client has applied it to ours."""
    import re

    if glob.strip("* "):
        ending = END_OF_WORD if glob.endswith(" *") else r"\Z"
        yield ".*".join(map(re.escape, glob.removesuffix(" *").split("*"))) + ending


def load_site() -> None:
    """Call this before importing what is no leaf, since Offcut's dependencies may be found only through `site`.

    Wrappers and hooks start Python without it, which saves a quarter of its start-up.
    """
    if sys.flags.no_site and "site" not in sys.modules:
        import site

        site.main()


def home_folder() -> str:
    return os.environ.get("HOME") or os.path.expanduser("~")


def folders_from_here() -> Iterator[str]:
    """This one and each above it. A tool call is not told its project, and may have changed into any folder of it."""
    try:
        folder = os.getcwd()
    except OSError:
        return
    while folder != os.path.dirname(folder):
        yield folder
        folder = os.path.dirname(folder)


def files_in(folder: str, ending: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name.endswith(ending)]
    except OSError:
        return []


def text_of_settings(path: str) -> str:
    """The text of a client's file. Empty if it cannot be read."""
    if not os.path.isfile(path):  # Opening a FIFO would hang every command.
        return ""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:  # The codec for a BOM would be one more import.
            return file.read().removeprefix("\ufeff")
    except OSError:
        return ""


def parse_settings(text: str, allows_last_commas: bool = True) -> Any:
    """Parse JSON with comments. Raises `ValueError`."""
    from .._setup.json_text import parse  # It takes longer to import than most commands take to run.

    return parse(text, allows_last_commas)


def configured_number(path: str, *key: str) -> int | None:
    """The integer that a client's JSON file has under this key, if it has one."""
    text = text_of_settings(path)
    if key[-1] not in text:
        return None
    try:
        value = parse_settings(text, allows_last_commas=False)
        for name in key:
            value = value[name]
    except (ValueError, KeyError, TypeError):
        return None
    return value if type(value) is int else None
