"""Output that moves the cursor is excerpted and read as a terminal would show it."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from offcut._base.text import escape_controls
from offcut.delivery import Budget, FileStore, Limits, MemoryStore
from offcut.delivery._analysis import rendering
from offcut.host import BlockingHost
from support.common import (
    OFFCUT,
    fitted,
    next_command,
    numbers,
    offcut,
    pages,
    peak_megabytes,
    raw,
    reference,
    seen,
    sh,
)

LAYERS = [f"layer{number}" for number in range(8)]
PULLED = "".join(f"{layer}: Pull complete\n" for layer in LAYERS)
RICH = """
from rich.progress import Progress
with Progress(auto_refresh=False) as progress:
    tasks = [progress.add_task(f"part {n}", total=40) for n in range(3)]
    for step in range(120):
        progress.update(tasks[step % 3], advance=1, refresh=True)
        if step == 50:
            progress.console.print("mirror 2 is slow")
raise SystemExit("checksum mismatch")
"""


def pull(steps=100):
    def frame(state):
        return "".join(f"\x1b[{8 - n}A\x1b[2K\r{layer}: {state}\r\x1b[{8 - n}B" for n, layer in enumerate(LAYERS))

    frames = "".join(frame(f"Downloading {step % 100}%") for step in range(steps))
    return "".join(f"{layer}: Waiting\n" for layer in LAYERS) + frames + frame("Pull complete")


def build(steps, messages):
    frames = (f"\x1b[2A\x1b[J{messages.get(step, '')}building {step}\n  worker: u{step}.o\n" for step in range(steps))
    return f"building\n  worker\n{''.join(frames)}\x1b[2A\x1b[Jall done\n"


def body(shown):
    return shown.rpartition("[offcut]")[0]


def test_a_pull_shows_the_final_state_of_each_layer():
    shown = fitted(pull())
    assert body(shown) == PULLED and "redraws removed; 8 of 8 lines shown" in shown


def test_rich_progress_on_a_terminal_shows_its_last_bars_and_its_messages():
    done = offcut("run", "--pty", "--", sys.executable, "-c", RICH, env={"TERM": "xterm", "PYTHONUTF8": "1"})
    lines = [re.sub(r" \u2501+ (100%).*", r" \1", line) for line in done.stdout.decode().splitlines()]
    assert lines == ["mirror 2 is slow", "part 0 100%", "part 1 100%", "part 2 100%", "checksum mismatch"]
    assert done.returncode == 1 and raw(reference(done)).count(b"part 0") > 100


@pytest.mark.parametrize("clear", ["\x1bc", "\x1b[2J\x1b[3J\x1b[H", "\x1b[H\x1b[2J\x1b[3J"])
def test_a_watchers_earlier_runs_are_gone_though_they_had_scrolled_off(clear):
    red = "".join(f"FAILED test_{number}\n" for number in range(900))
    assert body(fitted(f"{clear}{red}0 passed\n{clear}900 passed\n", status=130)) == "900 passed\n"


@pytest.mark.parametrize("ending", ["\x1bc", "\x1b[H\x1b[2J\x1b[3Jgoodbye\n"])
def test_clearing_the_screen_does_not_hide_why_a_command_failed(ending):
    shown = fitted(f"{numbers(3000)}db.c:7: error: no table\n{ending}", status=2)
    assert "db.c:7: error: no table\n" in shown and "--clean" not in shown and "\\x1b" not in shown


def test_an_error_that_a_clear_has_erased_beside_another_is_declared():
    shown = fitted(
        f"{numbers(5000)}FAILED test_a - assert 1 == 2\n\x1b[H\x1b[2J\x1b[3JError: 1 test failed\n", status=1
    )
    assert body(shown) == "Error: 1 test failed\n" and "1 likely error erased, from line 5001 on" in shown


@pytest.mark.parametrize("line", ["error: 3 rows were dropped", "3 Zeilen fehlen"])
@pytest.mark.parametrize("clear", ["\x1bc", "\x1b[H\x1b[2J\x1b[3J", "\x1b[H\x1b[2J"])
@pytest.mark.parametrize("status", [0, None, 1])
def test_one_clear_hides_nothing_whatever_the_status(status, clear, line):
    shown = fitted(f"{numbers(3000)}{line}\n{clear}done\n", status=status)
    assert f"\n{line}\n" in shown and "the screen was cleared at line 3002; " in shown and " of 3002 lines" in shown


def test_a_clear_that_the_sample_lacks_is_declared():
    chance = random.Random(0)
    before = "".join("".join(chance.choices("ghijk.,-+ ", k=12)) + "\n" for _ in range(50_000))
    assert f"cleared at byte {len(before)} " in fitted(before + "\x1bc" + before)


def test_what_a_stopped_watcher_has_cleared_is_declared():
    runs = f"{numbers(3000)}\x1bc{numbers(3000)}\x1bcall is well\n"
    assert "cleared at line 6001 if read without --clean" in fitted(runs, status=130)
    assert "1 likely error erased, from line 1 on" in fitted(f"error: it broke\n{runs}", status=130)


def test_a_full_screen_program_that_leaves_nothing_shows_its_last_screen():
    frames = "".join(f"\x1b[1;1Hload\x1b[2;3H{step}" for step in range(2000))
    assert body(fitted(f"\x1b[?1049h{frames}\x1b[?1049l")) == "load\n  1999\n"


def test_short_output_passes_untouched_unless_it_has_redrawn_a_terminal_of_ours():
    script = r"printf 'old\n\033[A\033[2Knew\n'"
    assert sh(script).stdout == b"old\n\x1b[A\x1b[2Knew\n" and sh(script, "--pty").stdout == b"new\n"
    assert sh(script, "--pty", "--raw").stdout == b"old\r\n\x1b[A\x1b[2Knew\r\n"
    assert sh(r"printf '\033[1mbold\n'", "--pty").stdout == b"\x1b[1mbold\r\n"


def test_codes_that_a_search_has_found_are_not_obeyed():
    hits = "".join(f"logs/{number}.txt:1:\x1b[1A\x1b[2Kstep {number}\n" for number in range(900))
    shown = fitted(hits, "grep -rn step logs")
    assert "step 0\n" in shown and "redraws" not in shown and escape_controls(shown) == shown


def test_a_plain_log_loads_no_emulator():
    def imports(script):
        argv = [sys.executable, "-X", "importtime", OFFCUT, "run", "-c", f"seq 9000; printf '{script}'"]
        return subprocess.run(argv, input=b"", capture_output=True).stderr

    assert b"pyte" not in imports(r"\033[31m1\033[0m\r\033[K2\n") and b"pyte" in imports(r"\033[A")


@pytest.mark.parametrize("stream", ["", ">&2"])
def test_read_clean_has_the_lines_that_the_excerpt_counts_and_points_at(stream):
    Path("log").write_text(build(3000, {step: f"made \x1b[1m{step}\x1b[m\n" for step in range(3000)}))
    done = sh(f"cat log {stream}", "--max-tokens", 300)
    command = next_command(seen(done))
    first = int(command[-1].partition("-")[0])
    assert "of 3001 lines shown" in seen(done) and offcut(*command).stdout.startswith(b"made %d\n" % (first - 1))
    with BlockingHost() as host:
        text = "".join(page.stdout for page in pages(host, ["read", reference(done), "--clean"]))
    assert text == "".join(f"made {step}\n" for step in range(3000)) + "all done\n"
    assert offcut("read", reference(done), "--clean", "--grep", "^made 77$").stdout == b"78:made 77\n"


def test_read_clean_keeps_the_numbers_of_output_that_stays_in_its_rows_and_declares_a_loss():
    script = r"printf '\033[32m0%%\r\033[K%s\033[0m\r\n' $(seq 90000)"
    name = reference(sh(script, env={"OFFCUT_MAX_CAPTURE_BYTES": "200k"}))
    page = offcut("read", name, "--clean", "-n", "--lines", "89998-89999")
    assert page.stdout == b"89998\t89998\n89999\t89999\n" and b"lost to the size limit" in page.stderr


@pytest.mark.parametrize("store", [MemoryStore, lambda: FileStore(limits=Limits(2 << 20))], ids=["memory", "lossy"])
def test_past_the_allowance_the_last_frame_and_an_error_are_still_shown(store, monkeypatch):
    monkeypatch.setattr(rendering, "WORK_ALLOWED", 1000)
    Path("log").write_text(build(120_000, {0: "first\n", 9000: "error: no licence\n"}))
    with BlockingHost(store=store()) as host:
        shown = host.run(["run", "--", "cat", "log"], budget=Budget(500)).stdout
    assert "error: no licence\n" in shown and "first\n" in shown and shown.endswith("all done\n")
    assert "building" not in shown


def test_plain_lines_on_a_full_screen_are_not_drawn_without_end(monkeypatch):
    monkeypatch.setattr(rendering, "WORK_ALLOWED", 1000)
    line = "x" * 99 + "\r\n"
    shown = fitted(f"\x1b[?1049h{line * 20_000}end")
    assert "searched only for errors" in shown and body(shown).endswith("end\n")


@pytest.mark.parametrize(
    ("ending", "is_drawn"),
    [("end\n", False), (pull(900), True), ("\x1bcone\n\x1bcend\n", True)],
    ids=["plain", "pull", "clear"],
)
def test_a_very_long_log_is_drawn_only_for_the_sake_of_its_ends(ending, is_drawn):
    plain = ("compiling something " * 8 + "\n") * 30_000
    assert ("redraws removed" in fitted(f"{plain}old\n\x1b[Anew\n{plain}{ending}")) == is_drawn


def test_without_a_store_output_that_fits_in_memory_is_still_drawn():
    Path("log").write_text(pull())
    assert sh("cat log", env={"OFFCUT_HOME": "/dev/null/none"}).stdout.decode() == PULLED


@pytest.mark.slow
def test_memory_does_not_grow_with_the_redraws():
    def peak(copies):
        Path("log").write_text(pull(4000) * copies)
        return peak_megabytes("run", "-c", "cat log")

    assert peak(30) < peak(2) + 15
