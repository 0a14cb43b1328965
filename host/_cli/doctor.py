"""`offcut doctor`: checks that try the real thing, and say how to mend what fails."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from pathlib import Path

from ... import __version__
from ..._base.errors import OffcutError
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._values.output import Output
from ...scopes._retained import Retained
from ...scopes._runtimes.adapter import NativeRuntime
from .._agents import setup_of
from .._core.installation import installed, installed_views
from .._core.stores import store_for
from .._settings.reader import SettingsReader
from .._settings.settings import settings_of
from .._setup.parts import SetupOptions, Verdict
from .._setup.proxies import RegisteredServers, ServerList
from .._surroundings import CLIENTS

_Finding = tuple[bool, str]

_MASKING = {
    None: "what is certain to be a secret is masked for models",
    True: "secrets are masked",
    False: "secrets are not masked",
}


def examine() -> Output:
    reader = SettingsReader(os.curdir, os.environ)
    settings = settings_of(reader)
    store = store_for(NativeRuntime(), settings)
    findings = [
        (True, f"offcut {__version__} on Python {platform.python_version()}; token counts are estimates"),
        (True, f"settings: {_MASKING[settings.mask_secrets]}; see `offcut config`"),
        *_faults_in_settings(reader),
        *_store(store.local),
        *_archive(store),
        *_modules(),
        *(finding for name in sorted(CLIENTS) for finding in _client(name)),
    ]
    report = "".join(f"{'ok  ' if good else 'FAIL'}  {' '.join(text.splitlines())}\n" for good, text in findings)
    return Output(report, exit_code=0 if all(good for good, _ in findings) else 1)


def _faults_in_settings(reader: SettingsReader) -> Iterator[_Finding]:
    for fault in reader.faults:
        if fault.severity != "defer":
            yield fault.severity == "ignore", f"settings: {fault.text}"


def _store(store: Store) -> Iterator[_Finding]:
    scope = Retained.user()
    capture = store.capture(scope, Budget(), command="offcut doctor")
    try:
        capture.write(b"probe\n")
        capture.stored()
        intact = store.open(scope, capture.name).stdout.read() == b"probe\n"
        limits = store.limits
        root = os.path.dirname(store.folder(scope, "records"))
        yield (intact, f"store: {root} can be written and read" if intact else f"store: {root} gives wrong bytes")
        sizes = f"{limits.capture_bytes} bytes a capture, {limits.root_bytes} in all"
        yield True, f"limits: {sizes}, {limits.max_age_days:g} days"
    except OffcutError as error:
        yield False, f"store: {str(error).removeprefix('the rest was not stored: ')}"
    finally:
        capture.discard()


def _archive(store: Store) -> Iterator[_Finding]:
    if store.archive is not None and store.shared:
        try:
            store.shared.try_out()
            yield True, f"archive: {store.archive.name} can be written, read and listed"
        except OffcutError as error:
            yield False, f"archive: {error}"


def _modules() -> Iterator[_Finding]:
    found = installed()
    yield True, f"modules: {', '.join(module.name for module in found.modules)}"
    for fault in found.faults:
        yield False, f"module {fault}; mend or uninstall its package"
    for fault in installed_views().faults:
        yield False, f"{fault}; mend or uninstall its package"


def _client(name: str) -> list[_Finding]:
    client = setup_of(name)
    levels = {name: SetupOptions()}
    if Path.cwd() != Path.home():
        levels[f"{name} --project"] = SetupOptions(project=True)
    findings: list[_Finding] = []
    for label, options in levels.items():
        try:
            verdict = client.examine(options, client.settings(options), f"offcut setup {label}")
        except OffcutError as error:
            verdict = Verdict(str(error))
        if verdict:
            findings.append((not verdict.fault, f"{label}: {verdict.fault or f'set up, {verdict.remark}'}"))
        findings += _proxies(label, client.server_lists(options))
    return findings or [(True, f"{name}: not set up; `offcut setup {name}` does that")]


def _proxies(label: str, lists: list[ServerList]) -> Iterator[_Finding]:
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
