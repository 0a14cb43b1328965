"""The law of `changes`, on real trees: a revert loses nothing, and undoes everything where nothing is left out."""

import contextlib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from support.common import STRESS, WITHOUT_PRIVILEGES, needs

HOST = """
import json, sys
from offcut.host import BlockingHost
with BlockingHost() as host:
    for line in sys.stdin:
        argv, cwd = json.loads(line)
        result = host.run(argv, cwd=cwd)
        print(json.dumps([result.exit_code, result.stdout + result.stderr]), flush=True)
"""

FOLDERS = ["d", "d/e", "build"]
paths = st.sampled_from(["a", "b", "A", "x.log", "d/a", "d/x.log", "d/e/a", "build/a", *FOLDERS])
folders = st.sampled_from(FOLDERS)


def action(template, *arguments):
    return st.builds(template.format, *arguments)


# Each @ becomes a line that is unlike all others, so that content can be followed wherever it goes.
writes = action("mkdir -p $(dirname {0}); echo @ >> {0}", paths)
plain = st.one_of(
    writes,
    action("echo @ > {}", paths),
    action("rm -rf {}", paths),
    action("mv {} {}", paths, paths),
    action("mv {0} {1} && echo @ >> {1}", paths, paths),
    action("cp -R {} {}", paths, paths),
    action("mkdir -p {}", folders),
    action("rm -rf {0}; ln -s @ {0}", paths),
    action("chmod {} {}", st.sampled_from(["go-rwx", "u+x", "g+w", "u-w"]), paths),
)
hiding = st.one_of(
    action("echo '{}' > .gitignore", st.sampled_from(["*.log", "build/", "d", "a", "*", ""])),
    action("echo '*' > {}/.gitignore", folders),
    action("rm {}/.gitignore", folders | st.just(".")),
    action("git init -q --template= {}", folders),
    action("rm -rf {}/.git", folders),
    action("chmod {} {}", st.sampled_from(["000", "u+rwX"]), paths),
    action("mv ../outside {}", paths),
)
scripts = st.lists(plain, min_size=1, max_size=4) | st.lists(plain | hiding, min_size=1, max_size=4)


def read_tree(folder):
    """The mode and content of everything, unreadable or not."""
    tree = {}
    for path in folder.iterdir():
        mode = path.lstat().st_mode
        if path.is_symlink():
            tree[path] = mode, os.readlink(path)
            continue
        with readable(path, mode):
            tree[path] = mode, "" if path.is_dir() else path.read_text(errors="replace")
            tree |= read_tree(path) if path.is_dir() and path.name != ".git" else {}
    return tree


@contextlib.contextmanager
def readable(path, mode):
    is_closed = not os.access(path, os.R_OK | (os.X_OK if path.is_dir() else 0))
    if is_closed:
        path.chmod(0o700)
    yield
    if is_closed:
        path.chmod(stat.S_IMODE(mode))


def contents(tree):
    return set(re.findall(r"<\d+>", "".join(text for _, text in tree.values())))


class Undo(RuleBasedStateMachine):
    host = None

    def __init__(self):
        super().__init__()
        self.tree = Path(tempfile.mkdtemp(dir=Path.cwd()), "tree")
        self.tree.mkdir()
        self.lines = 0

    def call(self, *argv):
        print(json.dumps([argv, str(self.tree)]), file=self.host.stdin, flush=True)
        return json.loads(self.host.stdout.readline())

    def shell_text(self, script):
        def new_line(_):
            self.lines += 1
            return f"'<{self.lines}>'"

        return re.sub("@", new_line, "; ".join(script))

    def edit(self, script):
        self.call("run", "-c", self.shell_text(script))

    def read(self):
        return {path: found for path, found in read_tree(self.tree).items() if path != self.tree / ".git"}

    def hides_something(self, tree):
        def is_closed(mode):
            return not mode & stat.S_IRUSR or (stat.S_ISDIR(mode) and not mode & stat.S_IXUSR)

        return any(path.name in (".git", ".gitignore") or is_closed(mode) for path, (mode, _) in tree.items())

    @initialize(files=st.lists(writes, min_size=4, max_size=8), hidden=st.lists(hiding, max_size=2), git=st.booleans())
    def plant(self, files, hidden, git):
        self.edit([*files, "git init -q --template=; git add a d/a" if git else "true", *hidden])

    @rule(script=scripts)
    def edit_untracked(self, script):
        self.edit(script)

    @rule(
        script=scripts, later=st.just([]) | st.lists(plain, max_size=2), only=st.just([]) | st.lists(paths, max_size=1)
    )
    def track_and_revert(self, script, later, only):
        self.edit(["echo @ > ../outside"])
        before, first_of_the_run = self.read(), self.lines + 1
        _, notice = self.call("run", "--track", "-c", self.shell_text(script))
        after, made_by_the_run = self.read(), {f"<{n}>" for n in range(first_of_the_run, self.lines + 1)}
        is_all_tracked = not (self.hides_something(before) or self.hides_something(after) or "outside" in str(script))
        assert "not tracked" not in notice
        if "no files changed" in notice:
            assert before == after or any(path.name == ".gitignore" for path in before | after)
            return
        reference = re.findall(r"oc_[\w.]+", notice)[-1]
        self.edit(later or ["true"])
        current = self.read()
        code, report = self.call("changes", "revert", reference, *only)
        reverted = self.read()
        event(f"status {code}, all tracked: {is_all_tracked}, some left: {'left' in report}")
        assert not [path for path in reverted if path.name.startswith(".offcut")]
        assert code == 0 or reverted == current, report
        # A later copy or move of earlier content is the user's own doing, and not the run's to answer for.
        if not any(word in str(later) for word in ("rm ", " > ", "mv ", "cp ")):
            assert contents(current) - made_by_the_run <= contents(reverted), report
        assert contents(current) - contents(after) <= contents(reverted), report
        if is_all_tracked and not later and not only and "Permission denied" not in report:
            assert reverted == before, report
            code, report = self.call("changes", "apply", reference)
            assert self.read() == after or "Permission denied" in report, report

    def teardown(self):
        subprocess.run(["chmod", "-R", "u+rwX", self.tree.parent], check=True)
        shutil.rmtree(self.tree.parent)


@pytest.mark.slow
@needs("git", *WITHOUT_PRIVILEGES[:1])
def test_a_revert_loses_nothing_and_undoes_all_that_it_saw():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*WITHOUT_PRIVILEGES, sys.executable, "-c", HOST], **pipes) as Undo.host:
        # Shrinking a failure would take many minutes.
        size = settings(max_examples=600 if STRESS else 50, stateful_step_count=8, phases=[Phase.generate])
        run_state_machine_as_test(Undo, settings=size)
