"""What a call imports, and when. A change to one of these lists is a change of speed: run `make bench`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.client_calls import call
from support.common import (
    PROJECT,
    imported_by,
    modules_in,
    offcut,
    reference,
    setup,
    sh,
    started,
    users_file,
    without_coverage,
)

UNDER_AN_AGENT = {"CLAUDECODE": "1", "GITHUB_TOKEN": "made-up-77"}
SETTINGS = "mask_secrets = true\nsecret_patterns = ['acme_[0-9]+']\n[[rules]]\nmatch = 'make*'\nview = 'log'"

LAUNCHER = """
    _base.constants _base.errors _base.lazy _base.project _base.shell_programs _base.shell_text
    delivery._secrets.signs delivery._store.root_folder
    host._account.entries host._cli.launcher host._cli.preload host._cli.short_call host._settings.masking
    host._surroundings
    scopes._process.caller scopes._process.child scopes._process.spare_time
"""
WITH_SETTINGS = "host._settings.current host._settings.rules host._settings.settings"
WRAPPER = "host._agents.budget host._agents.claude host._clients.wrapped scopes._process.watch"
READ = """
    _base.constants _base.errors _base.files _base.frozen _base.lazy _base.project _base.quick_typing
    _base.shell_programs _base.shell_text _base.text _base.threads
    catalog._arguments catalog._catalog catalog._functions catalog._introspection catalog._module catalog._parameters
    catalog._request catalog._words
    commands._builtin commands._options commands._read.command commands._read.pages commands._references
    delivery._pages.checks delivery._pages.notice delivery._pages.page delivery._publication
    delivery._secrets.masker delivery._secrets.shapes delivery._secrets.signs delivery._secrets.values
    delivery._store.backend delivery._store.files delivery._store.last_runs delivery._store.limits
    delivery._store.manifest delivery._store.outbox delivery._store.record delivery._store.root_folder
    delivery._store.roots delivery._stores
    delivery._values.budget delivery._values.channel delivery._values.filter delivery._values.follow_up
    delivery._values.meter delivery._values.output delivery._values.progress delivery._views.style
    host._account.entries host._account.keeping host._agents host._cli.launcher host._cli.main host._cli.preload
    host._core.dispatch host._core.events host._core.installation host._core.invoke host._core.options
    host._core.prepare host._core.services host._core.stores
    host._settings.current host._settings.masking host._settings.rules host._settings.settings
    host._shell.call host._shell.redirection host._surroundings
    scopes._cancellation scopes._process.caller scopes._process.child scopes._process.spare_time scopes._retained
    scopes._runtimes.adapter scopes._runtimes.named
"""
SLOW_TO_IMPORT = {"argparse", "asyncio", "dataclasses", "hashlib", "inspect", "pathlib", "subprocess", "tomllib"}
TOO_SLOW_FOR_A_SHORT_RUN = SLOW_TO_IMPORT | {"json", "re", "signal", "threading", "typing"}


def assert_loads(modules, ours, never):
    """Exactly these of ours with their packages, no other distribution, and none of `never`."""
    at_start = subprocess.run([sys.executable, "-vc", "import re"], env={}, capture_output=True).stderr
    modules = set(modules) - set(modules_in(at_start))
    packages = {name.rsplit(".", depth)[0] for name in ours.split() for depth in range(name.count(".") + 1)}
    loaded = {name.removeprefix("offcut.") for name in modules if name.startswith("offcut.")}
    assert loaded == packages
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {"offcut"}
    assert modules & never == set()


def fewest(imports):
    """On a busy machine, even `echo` can take so long that more is imported ahead."""
    return min((imports() for _ in range(5)), key=len)


@pytest.mark.parametrize(("env", "more"), [({}, ""), (UNDER_AN_AGENT, "host._agents.claude")])
def test_the_launcher_loads_only_leaves_for_output_that_fits(env, more):
    modules = fewest(lambda: imported_by("run", "--", "echo", "hi", env=env))
    assert_loads(modules, f"{LAUNCHER} {more}", TOO_SLOW_FOR_A_SHORT_RUN)


def test_the_wrapper_loads_no_parser_and_no_masker_for_settings_that_it_has_seen():
    users_file(SETTINGS)
    setup("claude")
    shell = Path.home() / ".local/share/offcut/claude/shell"
    shell.write_text(shell.read_text().replace('-I -S -c "$', '-I -S -v -c "$'))
    modules = fewest(lambda: modules_in(call(shell, "echo hi").stdout))
    ours = modules[modules.index("offcut") :]  # Before that, an editable installation has to be found.
    assert_loads(ours, f"{LAUNCHER} {WITH_SETTINGS} {WRAPPER} _base.quick_typing", TOO_SLOW_FOR_A_SHORT_RUN)


def test_the_leaves_load_no_slow_part_of_the_standard_library():
    """Without `site`, since the finder of an editable installation brings `re` and `pathlib`."""
    Path("offcut").symlink_to(PROJECT)
    leaves = ", ".join(f"offcut.{name}" for name in f"{LAUNCHER} {WITH_SETTINGS} {WRAPPER}".split())
    done = subprocess.run([sys.executable, "-BSvc", f"import {leaves}"], env={}, capture_output=True, check=True)
    assert TOO_SLOW_FOR_A_SHORT_RUN.intersection(modules_in(done.stderr)) == set()


def test_reading_loads_no_library_no_writer_and_no_view():
    assert_loads(imported_by("read", reference(sh("seq 9000")), "--lines", "1-20"), READ, SLOW_TO_IMPORT)


def with_core_offered_for(seconds):
    """The environment of a Python that loses its core for so long each time that it offers it."""
    Path("sitecustomize.py").write_text(
        f"import os, time\nos.sched_yield = lambda: {seconds} and time.sleep({seconds})"
    )
    return without_coverage(os.environ) | {"PYTHONPATH": os.getcwd(), "PYTHONVERBOSE": "1"}


def test_all_of_ours_that_a_failing_log_needs_is_loaded_while_its_command_is_quiet():
    ahead = "import sys; from offcut.host._cli.preload import preloading as steps; list(steps()); print(*sys.modules)"
    unseen = {
        name
        for name in subprocess.check_output([sys.executable, "-c", ahead], text=True).split()
        if name.startswith("offcut.")
    }
    Path("log").write_text("".join(f"src/unit{n}.c:{n}: error: no member 'x{n}'\n" for n in range(2000)))
    options = {"stdin": subprocess.PIPE, "env": with_core_offered_for(0), "bufsize": 0}
    with started("run", "--", "sh", "-c", "read -r _; cat log; exit 1", **options) as run:
        while unseen:
            line = run.stderr.readline()
            assert line, unseen
            unseen.difference_update(modules_in(line))
        stdout, stderr = run.communicate(b"\n")
    assert b"no member" in stdout and [name for name in modules_in(stderr) if name.startswith("offcut.")] == []


def test_nothing_is_loaded_ahead_while_another_process_wants_the_core():
    modules = imported_by("run", "--", "sleep", 0.3, env=with_core_offered_for(0.002))
    assert_loads(modules - {"sitecustomize"}, LAUNCHER, TOO_SLOW_FOR_A_SHORT_RUN)


def test_a_module_that_fails_to_load_ahead_does_not_harm_a_short_answer():
    Path("shlex.py").write_text("open('tried', 'w'); raise ImportError('half upgraded')")
    env = with_core_offered_for(0) | {"PYTHONVERBOSE": ""}
    done = offcut("run", "--", "sh", "-c", "until [ -e tried ]; do sleep 0.01; done; echo hi; exit 3", env=env)
    assert (done.returncode, done.stdout) == (3, b"hi\n")
