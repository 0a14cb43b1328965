"""What `offcut doctor` finds out about each client's set-up."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ..._base.errors import OffcutError
from .client import SetupOptions, Verdict
from .proxies import RegisteredServers, ServerList
from .settings import ClientSettings
from .setup import CLIENTS

Finding = tuple[bool, str]


def check_clients() -> Iterator[Finding]:
    for name, client in CLIENTS.items():
        levels = (
            {name: SetupOptions()}
            if Path.cwd() == Path.home()
            else {name: SetupOptions(), f"{name} --project": SetupOptions(project=True)}
        )
        findings: list[Finding] = []
        for label, options in levels.items():
            try:
                verdict = client.examine(
                    options, ClientSettings(client.settings_path(options)), f"offcut setup {label}"
                )
            except OffcutError as error:
                verdict = Verdict(str(error))
            if verdict:
                findings.append((not verdict.fault, f"{label}: {verdict.fault or f'set up, {verdict.remark}'}"))
            findings += _check_proxies(label, client.server_lists(options))
        yield from findings or [(True, f"{name}: not set up; `offcut setup {name}` does that")]


def _check_proxies(label: str, lists: list[ServerList]) -> Iterator[Finding]:
    try:
        for entry in RegisteredServers.with_proxies(lists).entries:
            if entry.is_proxied:
                fault = entry.fault()
                state = "set up, and its programs are there"
                if not entry.has_a_fallback:
                    state += f"; `offcut setup {label} --proxy {entry.name}` lets it start without Offcut too"
                yield not fault, f"{label} --proxy {entry.name}: {fault or state}"
    except OffcutError as error:
        yield False, f"{label}: {error}"
