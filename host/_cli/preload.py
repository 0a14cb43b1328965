"""Preparing what a long output will need while its command still runs, in steps of a millisecond or two. A leaf."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_LIBRARY = "collections functools enum re contextlib typing ipaddress urllib.parse pathlib threading json signal"
_OWN = """
    _base.frozen delivery._values.output delivery._values.budget delivery._store.record delivery._stores
    delivery._publication scopes._runtimes.adapter catalog host._core.options host._core.prepare host._core.dispatch
    host._cli.main scopes._blocking commands._run delivery._secrets.masker delivery._secrets.assignments
    delivery._analysis.cues delivery._analysis.scanner delivery._pages.disclosure delivery._capture.relay
    delivery._capture.capture delivery._capture.chain delivery._sealing delivery._analysis.tables
    delivery._analysis.kinds delivery._views.sheet delivery._views.compose delivery._analysis.failures.shapes
    delivery._analysis.failures.body delivery._analysis.failures.causes delivery._analysis.failures.inventory
    delivery._views.inventory delivery._views.log
"""
"""In such an order that each brings only a few others. Together they are all that a failing log needs."""

_LITTLE_LOG = """\
0%\r25%\r50%\r75%\r100%
\x1b[1mpanic: exception: undefined\x1b[0m
tests: none failed
FAIL test_tax
src/tax.py:3: error: expected 2
"""
"""It has progress, a colour, a crash, totals and a report, since each has patterns of its own."""


def preloading() -> Iterator[None]:
    """Each step imports a few modules, or has some of them compile their patterns and load their tables."""
    for name in (*_LIBRARY.split(), *(f"offcut.{name}" for name in _OWN.split())):
        __import__(name)  # `importlib` is no builtin module.
        yield
    yield from _rehearsal()


def _rehearsal() -> Iterator[None]:
    """Excerpt a little log. Its stages come first by themselves, since all at once would be too long a step."""
    from ..._base.shell_steps import ShellScript
    from ...delivery._analysis.failures.inventory import take_inventory
    from ...delivery._analysis.failures.titles import marked_titles
    from ...delivery._analysis.model import columns
    from ...delivery._analysis.scanner import sample_of
    from ...delivery._analysis.transcript import Transcript
    from ...delivery._secrets.masker import SecretMasker
    from ...delivery._values.budget import Budget
    from ...delivery._views.compose import compose
    from ...delivery._views.log import shipped_model
    from ...delivery._views.style import Style

    sample = sample_of(_LITTLE_LOG.encode(), budget := Budget())
    log = Transcript("stdout", sample, failed=True)
    for stage in (
        lambda: budget.cost(_LITTLE_LOG),
        lambda: SecretMasker(b"", {})(_LITTLE_LOG),
        lambda: ShellScript.of("make; make test"),
        shipped_model,
        lambda: columns(log),
        lambda: list(marked_titles(log.lines)),
        lambda: take_inventory(log),
        lambda: compose({"stdout": sample}, budget, budget.room(), Style(), 1, "make test"),
    ):
        yield
        stage()
