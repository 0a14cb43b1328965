"""Checks that try the real thing, and say how to mend what fails."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator

from ... import __version__
from ..._base.errors import OffcutError
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._values.output import Output
from ...scopes._retained import Retained
from ...scopes._runtimes.adapter import NativeRuntime
from .._core.installation import installed, installed_views
from .._core.stores import store_for
from .._settings.settings import SettingsReader, settings_of
from .._setup.checks import Finding, check_clients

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
        *check_clients(),
    ]
    report = "".join(f"{'ok  ' if good else 'FAIL'}  {' '.join(text.splitlines())}\n" for good, text in findings)
    return Output(report, exit_code=0 if all(good for good, _ in findings) else 1)


def _faults_in_settings(reader: SettingsReader) -> Iterator[Finding]:
    for fault in reader.faults:
        if fault.severity != "defer":
            yield fault.severity == "ignore", f"settings: {fault.text}"


def _store(store: Store) -> Iterator[Finding]:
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


def _archive(store: Store) -> Iterator[Finding]:
    if store.archive is not None and store.shared:
        try:
            store.shared.try_out()
            yield True, f"archive: {store.archive.name} can be written, read and listed"
        except OffcutError as error:
            yield False, f"archive: {error}"


def _modules() -> Iterator[Finding]:
    found = installed()
    yield True, f"modules: {', '.join(module.name for module in found.modules)}"
    for fault in found.faults:
        yield False, f"module {fault}; mend or uninstall its package"
    for fault in installed_views().faults:
        yield False, f"{fault}; mend or uninstall its package"
