"""Getting argparse's help and usage errors to a command's caller.

argparse prints to the process's own streams, which in a library or a server belong to somebody else. Replacing those
streams would catch every other `print` as well, so the one method through which argparse prints is wrapped instead.
Outside a command it does what it always did.
"""

from __future__ import annotations

import argparse
import contextlib
import contextvars
import functools
import sys
from collections.abc import Generator
from typing import Any

from ..._base.frozen import evolve
from ...delivery._values.output import Output

_listening: contextvars.ContextVar[tuple[list[str], tuple[object, ...]] | None] = contextvars.ContextVar(
    "offcut_argparse_messages", default=None
)
"""The current call's messages, and the streams that they would have gone to."""


@contextlib.contextmanager
def collecting_messages() -> Generator[list[str]]:
    """Collect what argparse prints in this context, on whichever thread or task."""
    _wrap_printing()
    messages: list[str] = []
    token = _listening.set((messages, (None, sys.stdout, sys.stderr)))
    try:
        yield messages
    finally:
        _listening.reset(token)


def with_messages(output: Output, messages: list[str]) -> Output:
    """Help goes before stdout, and an error before stderr."""
    text = "".join(messages)
    if not text:
        return output
    if not output.exit_code:
        return evolve(output, stdout=text + output.stdout)
    failure_class = output.failure_class or ("usage" if output.exit_code == 2 else "")
    return evolve(output, stderr=text + output.stderr, failure_class=failure_class)


@functools.cache
def _wrap_printing() -> None:
    parser_class: Any = argparse.ArgumentParser
    original = parser_class._print_message  # noqa: SLF001

    def print_message(parser: argparse.ArgumentParser, message: str, file: object = None) -> None:
        messages, streams = _listening.get() or ([], ())
        if any(file is stream for stream in streams):
            messages.append(message or "")
        else:
            original(parser, message, file)

    parser_class._print_message = print_message  # noqa: SLF001
