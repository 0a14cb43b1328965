"""`offcut setup`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..._base.errors import OffcutError, UsageError
from ...delivery._values.output import Output
from .._core.installation import MISSING_SDK, has_sdk
from .._core.tools import PROXY_READ_TOOL
from . import claude, codex, gemini, opencode
from .client import Additions, SetupOptions, scripts_name, scripts_root, store_in_force
from .edits import Edit, read_file, real_path
from .own_file import notes_on_own_file, own_path, what_changed, with_masking
from .proxies import RegisteredServers
from .reconcile import Reconciliation
from .settings import ClientSettings

CLIENTS = {"claude": claude, "codex": codex, "gemini": gemini, "opencode": opencode}


def set_up(name: str, options: SetupOptions, dry_run: bool = False) -> Output:
    if options.wrap and name != "codex":
        raise UsageError("setup: --wrap is for codex only")
    client = CLIENTS[name]
    if options.project and real_path(client.settings_path(options)) == real_path(client.settings_path(SetupOptions())):
        raise UsageError("setup: this folder's settings are the user's; leave out --project, or go to a project")
    unproxied = _remove_proxies(name, options, dry_run) if options.remove else []
    settings = ClientSettings(client.settings_path(options))
    traces = client.traces(options, settings)
    wanted = Additions() if options.remove else client.additions(options, settings)
    change = Reconciliation(name, settings, wanted, traces, options)
    warnings = [] if options.remove else list(client.obstacles(options))
    if not options.remove and client in (codex, gemini) and not has_sdk():
        warnings.append(MISSING_SDK)
    own_notes = [] if options.remove else list(notes_on_own_file(name, options, change.has_rule))
    if not dry_run:
        change.apply()
    notes = [*wanted.notes, *own_notes, *change.notes, *(f"Warning: {warning}." for warning in warnings)]
    return _report([*unproxied, *change.edits], notes, dry_run)


def set_up_proxy(name: str, wanted: Sequence[str], options: SetupOptions, dry_run: bool = False) -> Output:
    """Change the entries of the `wanted` servers, and nothing else."""
    if options.wrap:
        raise UsageError("setup: --wrap and --proxy are set up one at a time")
    if not options.remove and not has_sdk():  # The servers would stop working.
        raise OffcutError(MISSING_SDK)
    servers = RegisteredServers(CLIENTS[name].server_lists(options))
    known = sorted({entry.name for entry in servers.entries})
    if unknown := [server for server in wanted if server not in known]:
        level, other = ("this project", "leave out") if options.project else ("the user", "add")
        raise UsageError(
            f"setup: {name} has no MCP server {unknown[0]!r} for {level} (it has {', '.join(known) or 'none'});"
            f" or {other} --project"
        )
    notes = [] if options.remove else _notes_on_proxies(name, options)
    bridge = _bridge_path(name, options)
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


def _notes_on_proxies(client: str, options: SetupOptions) -> list[str]:
    notes = [f"Start the client again to use it. A server keeps its name and rules, and gains {PROXY_READ_TOOL}."]
    if options.project:
        notes.append("Whoever shares this file and lacks offcut gets a program's server plainly, but not one at a URL.")
    if client == "codex" and store_in_force():
        notes.append("Codex keeps OFFCUT_HOME from a server, unless you add that name to the server's env_vars.")
    return notes


def _remove_proxies(name: str, options: SetupOptions, dry_run: bool) -> list[Edit]:
    servers = RegisteredServers.with_proxies(CLIENTS[name].server_lists(options))
    for entry in servers.entries:
        entry.unwrap()
    edits = servers.edits("the proxy before its MCP servers")
    return _applied(_with_the_bridge(edits, servers, _bridge_path(name, options), options), dry_run)


def _bridge_path(client: str, options: SetupOptions) -> Path:
    return scripts_root() / f"{scripts_name(client, options, CLIENTS[client].settings_path(options).parent)}-bridge.py"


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
