"""A listing is shown as folders with counts."""

import re
from pathlib import Path

import pytest

from offcut.delivery import MemoryStore
from offcut.host import BlockingHost, Rule, Settings
from support.common import fitted, seen, sh

INSTALLED = [f"node_modules/package{n // 20}/file{n}.js" for n in range(1200)]
OWN = ["package.json", "src/app.ts", "src/parts/my button.ts", "tests/app.test.ts"]


@pytest.mark.parametrize("lister", ["find .", "find . -type f", "ls -R", "ls -laR", "du -a"])
def test_what_is_installed_takes_one_line_and_the_projects_files_are_named(lister):
    for name in INSTALLED + OWN:
        Path("project", name).parent.mkdir(parents=True, exist_ok=True)
        Path("project", name).touch()
    shown = seen(sh(f"cd project && {lister}"))
    (line,) = [line for line in shown.splitlines() if "node_modules" in line]
    assert line.endswith(f"[... {1200 if 'type' in lister else 1260} inside]")
    assert all(name in shown for name in OWN)


def test_a_rule_vouches_for_a_command_that_is_no_lister():
    paths = "".join(f"{path}\n" for path in INSTALLED + OWN)
    assert "paths, grouped" not in fitted(paths, "./inventory")
    with BlockingHost(store=MemoryStore(), settings=Settings(rules=[Rule("*", view="listing")])) as host:
        assert "; 1204 paths, grouped" in host.fit(paths, command="./inventory", status=0)


def test_a_drawn_tree_keeps_its_branches():
    files = "".join(f"│   ├── file{n}.js\n" for n in range(2000))
    shown = fitted(f".\n├── node_modules\n{files}└── src\n    └── app.ts\n\n2 directories, 2001 files\n", "tree")
    assert shown.startswith(
        ".\n├── node_modules [... 2000 inside]\n└── src\n    └── app.ts\n2 directories, 2001 files\n"
    )


def test_every_path_is_shown_or_counted():
    paths = [f"src/area{n % 7}/part{n % 45}/file{n}.py" for n in range(3000)]
    shown = fitted("\n".join(sorted(paths)), "git ls-files")
    counted = map(int, re.findall(r"\[\.\.\. (\d+) (?:inside|more)", shown))
    assert sum(counted) + len(set(paths) & set(shown.splitlines())) == 3000


def test_the_odd_file_in_a_flat_folder_is_shown():
    names = [*(f"photo{n:04}.jpg" for n in range(1500)), "zz-notes.txt"]
    assert "\nzz-notes.txt\n" in fitted("\n".join(names), "ls")


def test_an_intent_opens_a_closed_folder():
    paths = [*INSTALLED, "node_modules/leftpad/index.js", *OWN]
    assert "node_modules/leftpad/index.js\n" in fitted("\n".join(paths), "find . -type f", intent="leftpad")
