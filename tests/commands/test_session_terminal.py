"""Real programs, driven through sessions of both backends as an agent would drive them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from offcut._base.text import escape_controls
from offcut.delivery._store.files import FileFolder
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support.common import BIN, assert_one_line_error, eventually, needs, offcut, raw, reference, sh, started, track

PYTHON = ["env", "-i", "TERM=xterm-256color", "LC_ALL=C.UTF-8", "PYTHONDONTWRITEBYTECODE=1", sys.executable]
BASH = ["env", "PS1=ready> ", "bash", "--norc", "-i"]
ASK_THE_TERMINAL = r"""
import os, re, tty
terminal = os.open("/dev/tty", os.O_RDWR)
tty.setraw(terminal)
os.write(terminal, b"one\r\ntwo\x1b[6n\x1b[c")
answers = b""
while not answers.endswith(b"c"):
    answers += os.read(terminal, 99)
print(" at", *re.search(r"\[(\d+);(\d+)R\x1b\[\?", answers.decode()).groups())
"""
SHOW_KEYS = r"""
import os, tty
tty.setraw(0)
os.write(1, b"keys?\r\n")
typed = b""
while not typed.endswith(b"\r"):
    typed += os.read(0, 99)
print("got", typed)
"""


class Driver:
    """Calls on the session `s`. Each must succeed, and give no control code."""

    def __init__(self, host, backend):
        self.host, self.backend = host, backend

    def call(self, verb, *args, status=0, timeout=60):
        result = self.host.run(["session", verb, *args], timeout=timeout)
        assert result.exit_code == status and escape_controls(result.stdout) == result.stdout, result
        return result.stdout

    def start(self, *argv, flags=()):
        return self.call("start", "--name", "s", "--backend", self.backend, *flags, "--", *argv).strip()

    def wait(self, pattern, **options):
        return self.call("wait", "s", "--pattern", pattern, **options)

    def send(self, *args):
        return self.call("send", "s", *args)

    def screen(self):
        return self.call("screen", "s")


@pytest.fixture
def host():
    with BlockingHost(scope=Retained.user()) as made:
        yield made
        for row in made.run(["session", "list"]).stdout.splitlines():
            made.run(["session", "stop", row.split()[0], "--force"])


@pytest.fixture(params=["supervisor", pytest.param("tmux", marks=needs("tmux"))])
def session(request, host):
    return Driver(host, request.param)


@pytest.fixture
def supervised(host):
    return Driver(host, "supervisor")


def test_a_debugger_step_is_one_call(session):
    Path("p.py").write_text("def double(x):\n    y = x * 2\n    return y\ndouble(20)\n")
    session.start(*PYTHON, "-m", "pdb", "p.py")
    prompt = ["--wait", r"\(Pdb\) $"]
    assert session.wait(prompt[1]).endswith("-> def double(x):\n(Pdb) ")
    assert session.send("break 3", *prompt).startswith("break 3\nBreakpoint 1 at ")
    assert session.send("continue", *prompt).endswith("-> return y\n(Pdb) ")
    assert session.send("p y", *prompt) == "p y\n40\n(Pdb) "
    assert session.screen().endswith("(Pdb) p y\n40\n(Pdb)\n")


@pytest.mark.slow
def test_a_watching_test_runner_goes_from_red_to_green(session):
    Path("add.py").write_text("def add(a, b): return a - b\n")
    Path("test_add.py").write_text("from add import add\ndef test_add(): assert add(1, 2) == 3\n")
    session.start(*PYTHON, "-m", "pytest_watcher", ".", "--now", "--clear", "--runner", str(BIN / "pytest"))
    assert "assert -1 == 3" in session.wait("1 failed in")
    session.call("wait", "s", "--quiet", "1")
    Path("add.py").write_text("def add(a, b): return a + b\n")
    for shown in (session.wait("1 passed in"), session.screen(), session.host.run(["read", "s", "--clean"]).stdout):
        assert "1 passed" in shown and "failed" not in shown and "-1 == 3" not in shown


def test_a_raw_mode_prompt_library_takes_text_and_keys(session):
    program = """
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
ask = PromptSession(completer=WordCompleter(["typescript"]), complete_while_typing=False).prompt
while True:
    try:
        print("chose", ask("Language? ").upper())
    except KeyboardInterrupt:
        print("interrupted")
"""
    session.start(*PYTHON, "-c", program)
    session.wait(r"Language\? $")
    assert session.send("go", "--wait", r"^Language\? $").endswith("go\nchose GO\nLanguage? ")
    session.send("ty", "--key", "tab")
    eventually(lambda: "typescript" in session.screen())
    session.send("--key", "enter", "--wait", r"^Language\? $")
    session.send("--key", "up", "--wait", "typescript")
    session.send("--key", "ctrl-c", "--wait", r"^Language\? $")
    assert session.screen().endswith("chose TYPESCRIPT\nLanguage? typescript\ninterrupted\nLanguage?\n")
    assert session.send("", "--wait", r"Language\?").endswith("chose\nLanguage? ")


def test_rich_progress_is_given_once_in_its_latest_state(session):
    program = """
from rich.progress import Progress
with Progress("{task.description} {task.completed}", auto_refresh=False) as progress:
    tasks = [progress.add_task(name) for name in ("fetch", "unpack")]
    for step in range(400):
        progress.update(tasks[step % 2], advance=1, refresh=True)
        if step == 199:
            open("go").read()
            progress.console.print("half way")
print("finished")
"""
    os.mkfifo("go")
    session.start(*PYTHON, "-c", program)
    assert session.wait("unpack 100").split() == ["fetch", "100", "unpack", "100"]
    Path("go").write_text("")
    assert session.wait("finished") == "half way\nfetch 200\nunpack 200\nfinished\n"


def test_a_full_screen_program_shows_its_screen_and_gives_the_old_one_back(session):
    program = """
import curses
def main(window):
    chosen = 0
    window.box()
    window.addstr(39, 2, "q quits")
    while True:
        for row, name in enumerate(["red", "green", "blue"]):
            window.addstr(row + 2, 4, ("> " if row == chosen else "  ") + name)
        if (key := window.getch()) == ord("q"):
            return chosen
        chosen += {curses.KEY_DOWN: 1, curses.KEY_UP: -1}.get(key, 0)
print("before")
print("picked", curses.wrapper(main))
input()
"""
    session.start(*PYTHON, "-c", program)
    session.wait("q quits")
    session.send("--key", "down", "--key", "down", "--wait", "> blue")
    assert "> green" in session.send("--key", "up", "--wait", "> green")
    rows = session.screen().splitlines()
    assert len(rows) == 40 and rows[0] == "\u250c" + "\u2500" * 118 + "\u2510" and "q quits" in rows[39]
    assert [row[1:-1].rstrip() for row in rows[2:5]] == ["     red", "   > green", "     blue"]
    session.send("-n", "q", "--wait", "picked")
    assert session.screen() == "before\npicked 1\n"


def test_a_full_screen_programs_modes_outlast_any_amount_of_output(supervised):
    supervised.start(*PYTHON, "-c", r"input('\x1b[?1049h\x1b[?1h' + '\x1b[m' * 1500000 + 'drawn')" + SHOW_KEYS)
    supervised.wait("drawn")
    supervised.send("", "--wait", "keys")
    assert "got b'\\x1bOA\\r'" in supervised.send("--key", "up", "--key", "enter", "--wait", "got")


def test_a_programs_queries_are_answered_once(session):
    session.start(*PYTHON, "-c", ASK_THE_TERMINAL)
    assert session.wait("at 2 4") == "one\ntwo at 2 4\n"


def test_under_run_pty_queries_are_answered_and_a_typed_line_ends_in_a_carriage_return():
    assert offcut("run", "--pty", "--", *PYTHON, "-c", ASK_THE_TERMINAL).stdout.endswith(b" at 2 4\n")
    ours, theirs = os.openpty()
    script = SHOW_KEYS.replace("typed = b", "open('ready', 'w').close(); typed = b")
    with open(ours), open(theirs), started("run", "--pty", "--", *PYTHON, "-c", script, stdin=theirs) as process:
        eventually(Path("ready").exists)
        os.write(ours, b"demo\n")
        assert process.communicate()[0].endswith(b"got b'demo\\r'\n")


def test_a_program_that_asks_and_never_reads_is_not_blocked():
    done = sh(r"""stty raw -echo <&1; yes "$(printf '\033[c')" | head -50000; echo end""", "--pty")
    assert done.returncode == 0 and b"end" in done.stdout


KEYS = ["a", "--key", "escape", "--key", "tab", "--key", "up", "--key", "ctrl-c", "--key", "ENTER", "--wait", "got"]


def test_keys_arrive_as_a_terminal_sends_them(session):
    session.start(*PYTHON, "-c", SHOW_KEYS)
    session.wait("keys")
    assert session.send(*KEYS) == "got b'a\\x1b\\t\\x1b[A\\x03\\r'\n"


@needs("tmux")
def test_keys_get_through_a_tmux_that_escapes_what_it_pastes(host, monkeypatch):
    """This stands in for tmux 3.7, which does that unless it is given -S."""
    Path("bin").mkdir()
    Path("bin/tmux").write_text(f"""#!/bin/bash
case " $* " in
    *" paste-buffer "*" -S "*) exec {shutil.which("tmux")} "${{@:1:$#-1}}";;
    *" paste-buffer "*) cat -v | {shutil.which("tmux")} "$@";;
    *) exec {shutil.which("tmux")} "$@";;
esac
""")
    Path("bin/tmux").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    test_keys_arrive_as_a_terminal_sends_them(Driver(host, "tmux"))


def test_with_pipes_enter_is_a_newline_and_there_are_no_other_keys(supervised):
    supervised.start("cat", flags=["--no-pty"])
    assert supervised.send("a", "--wait", "^a$") == "a\n"
    assert supervised.send("b", "--key", "enter", "--wait", "b") == "b\n"
    assert_one_line_error(offcut("session", "send", "s", "--key", "ctrl-c"), 2, "needs a terminal")
    assert_one_line_error(offcut("session", "send", "s", "c", "--key", "any"), 2, "no key 'any'", "page-up")
    assert_one_line_error(offcut("session", "send", "s", "c", "--wait", "("), 2, "bad regex")
    assert raw("s") == b"a\nb\n"


@pytest.mark.parametrize("way", ["one call", "two calls", "typed ahead", "second line", "wrapped"])
def test_the_echo_of_what_was_sent_is_no_match(session, way):
    command = f"sleep 0.6; touch built; echo FINISHED{' ' * 150 + '#' if way == 'wrapped' else ''}"
    session.start(*(["sh", "-c", 'sleep 1; exec "$@"', "sh"] if way == "typed ahead" else []), *BASH)
    if way != "typed ahead":
        session.wait("ready> $")
    if way == "one call":
        shown = session.send(command, "--wait", "FINISHED")
    else:
        session.send(f"sleep 0.6\n{command}" if way == "second line" else command)
        shown = session.wait("FINISHED")
    assert Path("built").exists() and "\nFINISHED\n" in shown


def test_an_answer_that_repeats_what_was_sent_is_a_match(supervised):
    supervised.start("sh", "-c", 'echo go; read -r a; echo "$a"; read -r a; echo "got $a"; stty -echo; echo go; cat -n')
    supervised.wait("go")
    assert supervised.send("it", "--wait", "^it$") == "it\nit\n"
    assert supervised.send("this", "--wait", "got this").startswith("this\ngot this\n")
    eventually(lambda: supervised.screen().endswith("go\n"))
    assert supervised.send("that", "--wait", "that").endswith("1\tthat\n")


@pytest.mark.parametrize("answer", ["2) pear", "[INFO] (main) pear", "name: pear"])
@pytest.mark.parametrize("prompt", ["name: ", "Choose\n"])
def test_an_answer_that_ends_in_what_was_sent_is_a_match(supervised, prompt, answer):
    supervised.start("sh", "-c", 'printf "$0"; read -r _; echo "$1"; cat', prompt, answer)
    supervised.wait("name|Choose")
    assert supervised.send("pear", "--wait", re.escape(answer)) == f"pear\n{answer}\n"


@pytest.mark.parametrize("way", ["completed", "recalled", "typed ahead"])
@pytest.mark.parametrize("shell", [pytest.param("zsh", marks=needs("zsh")), "bash"])
def test_an_echo_is_known_in_a_line_editor_with_prompts_of_any_kind(supervised, shell, way):
    Path("target").touch()
    flags = ["-f"] if shell == "zsh" else ["--norc"]
    supervised.start("env", "-i", "TERM=xterm", "PS1=-- proj ", "RPROMPT=[right]", shutil.which(shell), *flags)
    supervised.wait("proj")
    command = "sleep 0.4; echo x >> count; echo FINISHED"
    supervised.send(f"{command}; seq 20000", "--wait", "^20000")
    supervised.call("wait", "s", "--quiet", "0.3")
    assert Path("count").read_text() == "x\n"
    if way == "typed ahead":
        supervised.send("sleep 0.5")
    typed = {"completed": [f"{command} tar", "--key", "tab"], "recalled": ["--key", "up"], "typed ahead": [command]}
    supervised.send(*typed[way], "--key", "enter", "--wait", "FINISHED")
    assert Path("count").read_text() == "x\nx\n"


def test_text_counts_as_it_stands_after_a_clear_and_also_before_it(supervised):
    clear = r"printf '\033[H\033[2J\033[3J'"
    supervised.start("sh", "-c", f"seq 45; printf on; read -r _; echo port 8123; {clear}; echo PASS; cat")
    supervised.wait("^on")
    supervised.send("")
    eventually(lambda: supervised.screen() == "PASS\n")
    result = supervised.host.run(["session", "wait", "s", "--pattern", "^port"])
    assert result.stdout == "PASS\n" and "matched, before the screen was cleared" in result.stderr


def test_send_waits_for_its_own_answer_and_gives_the_earlier_output_too(supervised):
    supervised.start("sh", "-c", "echo ok 1; read -r _; sleep 0.5; echo ok 2; cat")
    eventually(lambda: supervised.screen())
    assert supervised.send("next", "--wait", "ok") == "ok 1\nnext\nok 2\n"


def test_no_copy_is_kept_of_a_password(supervised):
    supervised.start("bash", "-c", 'read -rsp "Password: " secret; echo "${#secret} letters"; cat')
    supervised.wait("Password: $")
    assert supervised.send("made-up-secret", "--wait", "letters") == "14 letters\n"
    files = [path for path in Path(os.environ["OFFCUT_HOME"]).rglob("*") if path.is_file()]
    assert files and not any(b"made-up-secret" in path.read_bytes() for path in files)


def test_a_match_may_span_two_calls_but_is_not_found_twice(supervised):
    supervised.start("sh", "-c", "printf 'not compil'; read -r _; echo ed ok; cat", flags=["--no-pty"])
    assert supervised.wait("compil") == "not compil"
    assert supervised.wait("compil", status=124, timeout=0.5) == ""
    supervised.send("")
    assert supervised.wait("not compiled") == "ed ok\n"


@pytest.mark.parametrize("length", [4092, 70_000, 3_000_000])
def test_a_caret_matches_only_at_the_start_of_a_line(supervised, length):
    script = f"printf x; yes ok | tr -d '\\n' | head -c {length}; read -r _; printf 'ok end'; cat"
    supervised.start("sh", "-c", script, flags=["--no-pty"])
    supervised.wait("^(ok|ko)", status=124, timeout=1)
    supervised.send("")
    supervised.wait("^(ok|ko)", status=124, timeout=1)
    assert "ok end" in supervised.screen()


def test_a_wait_reads_the_new_output_and_not_the_whole(supervised, monkeypatch):
    supervised.start("sh", "-c", "yes 'a line of a log' | head -c 60000000; echo; echo ready; cat", flags=["--no-pty"])
    supervised.wait("^ready")
    sizes, read = [], FileFolder.read
    monkeypatch.setattr(FileFolder, "read", lambda *args: sizes.append(len(data := read(*args))) or data)
    assert supervised.send("more", "--wait", "more") == "more\n"
    assert 0 < sum(sizes) < 4_000_000  # The last 2 MiB are searched for modes, but only once.


@needs("tmux")
def test_a_wait_keeps_a_name_that_was_given_meanwhile(host, monkeypatch):
    session = Driver(host, "tmux")
    session.start("sh", "-c", "echo ready; cat")
    read, renamed = FileFolder.read, []

    def rename_and_read(folder, file, *args):
        if "stdout" in file and not renamed:
            renamed.append(offcut("session", "rename", "s", "other").returncode)
        return read(folder, file, *args)

    monkeypatch.setattr(FileFolder, "read", rename_and_read)
    assert session.wait("ready") == "ready\n" and renamed == [0]
    assert session.call("wait", "other", "--quiet", "0.1") == ""


def test_a_name_belongs_to_one_of_those_who_race_for_it(session):
    argv = ["offcut", "session", "start", "--name", "s", "--backend", session.backend, "--", "sleep", "600"]
    racers = [subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(4)]
    assert sorted(racer.wait() for racer in racers) == [0, 1, 1, 1]
    assert session.call("list").count("running") == 1


def test_a_name_and_last_work_wherever_a_reference_does(supervised, tmp_path_factory):
    assert_one_line_error(offcut("read", "last"), 1, "nothing is stored for this project")
    name = supervised.start("sh", "-c", "seq 3; cat", flags=["--no-pty"])
    supervised.wait("3")
    assert raw("s") == raw("last") == b"1\n2\n3\n"
    stored = reference(sh("seq 9000"))
    sh("seq 8000", cwd=tmp_path_factory.mktemp("elsewhere"))
    assert (
        stored.encode() in offcut("read", "last").stderr and b"8997 new, 0 gone" in offcut("diff", "last", "s").stdout
    )
    assert supervised.call("screen", "last") == "1\n2\n3\n"
    track("touch made")
    assert offcut("changes", "revert", "last").returncode == 0 and not Path("made").exists()
    assert offcut("forget", "s").stdout == b"deleted 1 record\n"
    assert_one_line_error(offcut("read", name), 1, "was deleted")
    assert_one_line_error(offcut("read", "nobody"), 1, "not a reference, nor a session's name")
    supervised.call("start", "--name", "doc_examples", "--", "true")
    assert raw("doc_examples") == b""
