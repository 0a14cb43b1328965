"""The command, the status and the text choose a view, and a module can bring its own."""

from pathlib import Path
from typing import get_args

import pytest

from offcut.delivery import DefaultExcerpter, Draft, MemoryStore
from offcut.delivery._analysis.kinds import KINDS, TextKind
from offcut.host import BlockingHost, Host
from offcut.host._settings import table
from support.common import assert_bounded, assert_one_line_error, numbers, offcut, peak_megabytes, seen

HITS = "".join(
    f"src/f{n // 3}.py:{n}:    total = {'refund' if n == 2000 else 'ledger'}.amount(row)\n" for n in range(3000)
)


def test_every_kind_has_a_row_and_a_rule_can_state_each_kind_of_text():
    assert set(KINDS) == set(get_args(TextKind))
    assert tuple(name for name, kind in KINDS.items() if kind.is_text) == table.KINDS


def test_only_the_views_of_the_kind_that_is_met_are_imported():
    done = offcut("fit", "--status", 1, stdin=b"a.c:1:2: error: no\n" * 9000, env={"PYTHONVERBOSE": "1"})
    modules = {view.partition(".")[0] for kind in KINDS.values() for view in kind.views}
    assert {name for name in modules if f"import 'offcut.delivery._views.{name}'".encode() in done.stderr} == {"log"}


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("make", "step " * 4000),
        ("grep -rn step .", "src/a.py:1:" + "step " * 4000),
        ("find .", "./" + "step" * 5000),
        ("jq", '{"step": ' + "1234567890" * 2000 + "}"),
    ],
    ids=["log", "hits", "listing", "JSON Lines"],
)
def test_the_notice_says_when_every_line_is_shown_but_not_all_of_each(command, line):
    text = f"{line}\n{line.replace('step', 'leap').replace(':1:', ':2:')}\n"
    assert (
        b"2 of 2 lines shown in part;" in offcut("fit", "--command", command, "--status", 0, stdin=text.encode()).stderr
    )


def test_output_that_looks_like_the_marker_of_a_cut_is_not_taken_for_one():
    text = "".join(f"{'folder/' * 40}a.py:{n}:[... 9 bytes omitted ...]\n" for n in range(1, 61))
    assert b"60 of 60 lines shown;" in offcut("fit", "--command", "grep -rn bytes", stdin=text.encode()).stderr


def test_run_and_fit_give_the_same_excerpt():
    Path("hits").write_text(HITS)
    ran = offcut("run", "--intent", "refunds", "--", "grep", "total", "hits")
    fit = offcut("fit", "--command", "grep total hits", "--status", 0, "--intent", "refunds", "hits")
    assert b"2000:total = refund" in fit.stdout and ran.stdout.split(b"[...")[0][:3000] == fit.stdout[:3000]


def test_the_status_of_fit_is_the_one_that_it_was_given():
    done = offcut("fit", "--status", 3, stdin=numbers(9000).encode())
    assert done.returncode == 3 and b"[offcut] exit 3; " in done.stderr
    assert_one_line_error(offcut("fit", "--status", "bad"), 2, "--status")


def test_a_command_and_an_intent_are_only_text():
    hostile = "grep '(a*)*b[' $(touch ran); `touch ran` \"\x1b"
    assert_bounded(offcut("fit", "--command", hostile, "--intent", hostile, stdin=HITS.encode()))
    assert not Path("ran").exists()


@pytest.mark.anyio
async def test_the_hosts_fit_takes_them_too():
    async with Host(store=MemoryStore()) as host:
        assert "2000:total = refund" in await host.fit(HITS, command="rg total", status=0, intent="refunds")


@pytest.mark.parametrize(("flag", "line"), [("--head", 0), ("--tail", -1), ("--focus=:1234:", 1234)])
def test_a_chosen_style_shows_lines_as_they_were_printed(flag, line):
    assert HITS.splitlines()[line] in seen(offcut("fit", flag, "--command", "rg total", stdin=HITS.encode()))


def test_a_view_of_ones_own_replaces_a_built_in_one_and_may_regroup():
    class Backwards:
        def suits(self, sheet, transcript):
            return transcript.kind == "hits"

        def show(self, sheet, transcript, share):
            def draft(steps):
                indexes = range(len(transcript))[::-1][:steps]
                return Draft([transcript.lines[index] for index in indexes], indexes, "backwards")

            sheet.arrange(transcript, draft, len(transcript), share)

    with BlockingHost(store=MemoryStore(), excerpter=DefaultExcerpter([Backwards()])) as host:
        shown = host.fit(HITS)
    assert shown.splitlines()[:20] == HITS.splitlines()[::-1][:20] and "backwards; " in shown and len(shown) < 10_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "line"),
    [
        ("", "src/a.py:1:total = 1\n"),
        ("", '{"id": 1}\n'),
        ('{"a": [', '{"id": 1},'),
        ("id,name\n", "1,a\n"),
        ("", "src/a.py\n"),
    ],
    ids=["hits", "JSON Lines", "JSON", "table", "listing"],
)
def test_memory_does_not_grow_with_the_output(start, line):
    peaks = []
    for megabytes in (12, 60):
        Path("data").write_text(start + line * (megabytes * 10**6 // len(line)))
        peaks.append(peak_megabytes("fit", "--status", 0, "data"))
    assert peaks[1] < peaks[0] + 20
