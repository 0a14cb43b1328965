import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from offcut.delivery import Budget, check_plan
from support.common import REFERENCE, assert_bounded, offcut, raw


def test_the_installed_example_runs_from_the_command_line(example_site):
    env = {"PYTHONPATH": str(example_site)}
    for name in "ab":
        Path(f"{name}.md").write_text("todo\n" * 900)
    Path("c.md").write_text("one TODO\n")
    done = offcut("--max-tokens", 500, "notes-search", "todo", env=env)
    assert_bounded(done, 500)
    shown = done.stdout.decode()
    for name, slot in zip("ab", REFERENCE.findall(shown), strict=True):
        rows = [row for row in (shown + raw(slot).decode()).splitlines() if row.startswith(name)]
        assert rows == [f"{name}.md:{number}:todo" for number in range(1, 901)]
    assert "c.md:1:one TODO" in shown
    assert len(json.loads(offcut("--json", "notes-search", "todo", env=env).stdout)["references"]) == 2
    assert offcut("notes-count", env=env).stdout == b"3 notes, 1801 lines\n"


@given(counts=st.lists(st.integers(200, 500), min_size=1, max_size=4), tokens=st.integers(250, 700))
def test_its_plan_keeps_the_laws(example_site, monkeypatch, counts, tokens):
    monkeypatch.syspath_prepend(example_site)
    from offcut_notes.plan import plan_search

    hits = {f"{index}.md": [f"{index}.md:{row}:todo\n" for row in range(count)] for index, count in enumerate(counts)}
    prepared = check_plan(plan_search(hits, Budget(tokens)).delivery, Budget(tokens))
    assert len(prepared.recovery) == len(counts)
