"""Diffs and histories, as git prints them."""

import re
from pathlib import Path

import pytest

from support.common import bash, fitted, needs, seen, sh

pytestmark = needs("git")


def git(script):
    done = bash(f'set -e; git() {{ command git -c user.name=a -c user.email=a@example.com "$@"; }}; {script}')
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@pytest.fixture
def changes():
    """Twelve files with six hunks each. Their removed lines look like the header of a file."""
    git("git init -q")
    for number in range(12):
        Path(f"part{number}.sql").write_text("".join(f"-- note {n} of part {number}\n" for n in range(120)))
    git("git add -A; git commit -qm first")
    for path in Path().glob("*.sql"):
        path.write_text(re.sub(r"-- note (\d*[13579]0) (.*)", r"select \1 -- \2\nfrom rows", path.read_text()))
    Path("a-lock.json").write_text('{"locked": true}\n' * 700)
    Path("part11.sql").unlink()
    return git("git add -A; git diff --cached")


def test_every_file_has_gits_own_counts(changes):
    shown = fitted(changes, "git diff")
    rows = [line.split() for line in git("git diff --cached --numstat").splitlines()]
    assert len(rows) == 13 and all(f"[... {path}: +{added} -{removed}" in shown for added, removed, path in rows)
    assert "-120, deleted]" in shown and " more hunks" in shown


def test_hunks_are_whole_and_spread_and_stand_under_their_own_file(changes):
    shown = fitted(changes, "git diff")
    sections = re.findall(r"(?ms)^\+\+\+ b/part(\d+)\.sql$(.*?)(?=^\+\+\+ |\Z)", shown)
    assert len(sections) >= 8 and "locked" not in shown
    for number, section in sections:
        assert set(re.findall(r"of part (\d+)", section)) == {number}
        assert section.count("\n@@ ") == section.count("\n+from rows\n")


def test_an_intent_gets_its_hunk(changes):
    changes = changes.replace("+select 90 -- of part 9", "+truncate invoices")
    assert "+truncate invoices\n" in fitted(changes, "git diff", intent="what happens to invoices?")


def test_a_failure_that_follows_a_diff_is_shown_as_one(changes):
    steps = "".join(f"compiling unit {n}\n" for n in range(900))
    shown = fitted(f"{changes}{steps}db.c:7: error: no table\n{steps}", "git diff; make", status=2)
    assert "\ndb.c:7: error: no table\n" in shown and " more hunks" not in shown


def test_files_without_room_are_counted(changes):
    shown = fitted(changes, "git diff", tokens=250)
    assert shown.count(".sql: +") + 1 + int(re.search(r"(\d+) more files: ", shown)[1]) == 13


@pytest.mark.slow
@pytest.mark.parametrize("form", ["", "--oneline", "--graph", "--stat"])
def test_a_history_that_speaks_of_errors_shows_its_newest_entries_unbroken(form):
    git('git init -q; for n in $(seq 80); do echo $n > f; git add f; git commit -qm "error: build $n failed"; done')
    shown = seen(sh(f"git log {form}", "--max-tokens", 600))
    start, _, rest = shown.partition("[... lines")
    assert git(f"git log {form}").startswith(start) and start.count("error: build") >= 3
    shown_commits = len(re.findall(r"(?m)^(?:\* )?(?:commit )?[0-9a-f]{7}", start))
    assert f"; {80 - shown_commits} more commits" in rest
