"""`offcut setup`, for any client that a `ClientSetup` describes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..._base.errors import OffcutError, UsageError
from ...delivery._values.output import Output
from .._core.installation import MISSING_SDK, has_sdk
from .._core.tools import PROXY_READ_TOOL
from .edits import Edit, read_file, real_path
from .own_file import notes_on_own_file, own_path, what_changed, with_masking
from .parts import Additions, SetupOptions, Traces, Verdict, is_our_server, scripts_name, scripts_root
from .proxies import RegisteredServers, ServerList
from .reconcile import Reconciliation
from .settings import ClientSettings


class ClientSetup(ABC):
    """How one client is set up and checked. It writes nothing itself. Every method may raise `OffcutError`."""

    takes_wrap = False
    """Whether `--wrap` means anything for it."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def settings_path(self, options: SetupOptions) -> Path:
        """The settings file that set-up edits, at the level that is asked for."""

    def settings(self, options: SetupOptions) -> ClientSettings:
        return ClientSettings(self.settings_path(options))

    @abstractmethod
    def server_lists(self, options: SetupOptions) -> list[ServerList]:
        """Where it lists its MCP servers."""

    @abstractmethod
    def additions(self, options: SetupOptions, settings: ClientSettings) -> Additions:
        """What the set-up is to consist of."""

    @abstractmethod
    def traces(self, options: SetupOptions, settings: ClientSettings) -> Traces:
        """What its files show of an earlier set-up."""

    @abstractmethod
    def obstacles(self, options: SetupOptions) -> Iterable[str]:
        """What would keep a sound set-up from working in this folder."""

    @abstractmethod
    def examine(self, options: SetupOptions, settings: ClientSettings, again: str) -> Verdict | None:
        """Try the set-up, for `doctor`; `None` if there is none. `again` is the command that repeats it."""

    def notes_on_masking(self, options: SetupOptions) -> Iterable[str]:
        return [masking_note("the client's own tools for files")]

    def notes_on_proxies(self) -> Iterable[str]:
        return ()


def masking_note(uncovered: str) -> str:
    return (
        f"Secrets are masked in what passes through Offcut, but not in {uncovered}. It guards against accidents only."
    )


def set_up(client: ClientSetup, options: SetupOptions, dry_run: bool = False) -> Output:
    """Add, update or remove the set-up that `options` ask for."""
    if options.project and real_path(client.settings_path(options)) == real_path(client.settings_path(SetupOptions())):
        raise UsageError("setup: this folder's settings are the user's; leave out --project, or go to a project")
    unproxied = _remove_proxies(client, options, dry_run) if options.remove else []
    settings = client.settings(options)
    traces = client.traces(options, settings)
    wanted = Additions() if options.remove else client.additions(options, settings)
    change = Reconciliation(client.name, settings, wanted, traces, options)
    warnings = [] if options.remove else list(client.obstacles(options))
    if any(map(is_our_server, wanted.keys.values())) and not has_sdk():
        warnings.append(MISSING_SDK)
    own_notes = (
        [] if options.remove else list(notes_on_own_file(options, change.has_rule, client.notes_on_masking(options)))
    )
    if not dry_run:
        change.apply()
    notes = [*wanted.notes, *own_notes, *change.notes, *(f"Warning: {warning}." for warning in warnings)]
    return _report([*unproxied, *change.edits], notes, dry_run)


def set_up_proxy(client: ClientSetup, wanted: Sequence[str], options: SetupOptions, dry_run: bool = False) -> Output:
    """Change the entries of the `wanted` servers, and nothing else."""
    if options.wrap:
        raise UsageError("setup: --wrap and --proxy are set up one at a time")
    if not options.remove and not has_sdk():  # The servers would stop working.
        raise OffcutError(MISSING_SDK)
    servers = RegisteredServers(client.server_lists(options))
    known = sorted({entry.name for entry in servers.entries})
    if unknown := [server for server in wanted if server not in known]:
        level, other = ("this project", "leave out") if options.project else ("the user", "add")
        raise UsageError(
            f"setup: {client.name} has no MCP server {unknown[0]!r} for {level} (it has {', '.join(known) or 'none'});"
            f" or {other} --project"
        )
    notes = [] if options.remove else _notes_on_proxies(client, options)
    bridge = _bridge_path(client, options)
    for entry in (entry for entry in servers.entries if entry.name in wanted):
        if options.remove:
            entry.unwrap()
        else:
            notes += entry.wrap(options, str(bridge.relative_to(Path.home())))
    edits = servers.edits(f"the MCP server {', '.join(wanted)}")
    edits = _with_the_bridge(edits, servers, bridge, options)
    if options.mask_secrets and not options.remove:
        edits += _turn_masking_on(options)
    return _report(_applied(edits, dry_run), list(dict.fromkeys(notes)), dry_run)


def _turn_masking_on(options: SetupOptions) -> list[Edit]:
    before = read_file(path := own_path(options))
    after = with_masking(before or "", path)
    return [] if after == before else [Edit(path, before, after, what_changed(before or "", after))]


def _notes_on_proxies(client: ClientSetup, options: SetupOptions) -> list[str]:
    notes = [f"Start the client again to use it. A server keeps its name and rules, and gains {PROXY_READ_TOOL}."]
    if options.project:
        notes.append("Whoever shares this file and lacks offcut gets a program's server plainly, but not one at a URL.")
    return [*notes, *client.notes_on_proxies()]


def _remove_proxies(client: ClientSetup, options: SetupOptions, dry_run: bool) -> list[Edit]:
    servers = RegisteredServers.with_proxies(client.server_lists(options))
    for entry in servers.entries:
        entry.unwrap()
    edits = servers.edits("the proxy before its MCP servers")
    return _applied(_with_the_bridge(edits, servers, _bridge_path(client, options), options), dry_run)


def _bridge_path(client: ClientSetup, options: SetupOptions) -> Path:
    return scripts_root() / f"{scripts_name(client.name, options, client.settings_path(options).parent)}-bridge.py"


def _with_the_bridge(edits: list[Edit], servers: RegisteredServers, path: Path, options: SetupOptions) -> list[Edit]:
    """The bridge comes before the first entry that needs it, and goes after the last."""
    text = Path(__file__).with_name("bridge.py").read_text()
    bridge = Edit(path, read_file(path), text, "what reaches a server's URL once Offcut is gone", is_script=True)
    if any(entry.needs_the_bridge for entry in servers.entries):
        return [bridge, *edits] if bridge.before != text and not options.remove else edits
    return [*edits, bridge._replace(after=None)] if options.remove and bridge.before is not None else edits


def _applied(edits: list[Edit], dry_run: bool) -> list[Edit]:
    for edit in () if dry_run else edits:
        edit.apply()
    return edits


def _report(edits: Sequence[Edit], notes: Sequence[str], dry_run: bool) -> Output:
    lines = [edit.describe(dry_run) for edit in edits] or ["nothing to change"]
    return Output("".join(f"{line}\n" for line in (*lines, *(["", *notes] if notes else []))))
