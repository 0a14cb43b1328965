"""What `run` delivers, through the real command line."""

import json
import os
import resource
import subprocess
from pathlib import Path

import pytest

from support.common import (
    OFFCUT,
    REFERENCE,
    assert_bounded,
    assert_one_line_error,
    bash,
    next_command,
    numbers,
    offcut,
    raw,
    reference,
    seen,
    sh,
)

# The launcher starts a plain run's child itself; with a timeout the ordinary path does.
both_paths = pytest.mark.parametrize("path", [(), ("--timeout", 100)], ids=["launcher", "ordinary"])


@both_paths
@pytest.mark.parametrize(
    "script",
    [
        "true",
        "exit 37",
        "seq -f 'hit %g' 30 > f; grep -n hit f",
        "seq 700",
        "echo 'a.go:4:2: undefined: Widget' >&2; exit 1",
        r"printf 'a\000b\001\377\r\n'; printf e >&2",
        "seq 300 > a; seq 2 2 600 > b; diff -u a b > p; patch -s a p && cmp a b",
        "seq 500 > f; grep '[0-9]' f | wc -l",
        """printf '[%s]\\n' 'a != b' '' '$HOME' "it's" | cat""",
        """awk 'BEGIN { print "EOF" }'; bash -c 'if then'""",
        "cat; echo finished",
    ],
)
def test_output_that_fits_is_untouched_and_not_stored(script, path):
    direct, wrapped = bash(script), sh(script, *path)
    assert (wrapped.stdout, wrapped.stderr, wrapped.returncode) == (direct.stdout, direct.stderr, direct.returncode)
    assert not os.path.exists(os.environ["OFFCUT_HOME"])


@both_paths
def test_argv_and_stdin_arrive_byte_for_byte(path):
    words = [b"", b"a b", b"--json", b"--", b"\xff\n", b"$HOME!"]
    done = offcut("run", *path, "--", "sh", "-c", 'printf "%s|" "$@"; cat', "sh", *words, stdin=b"\0\xfe\r\n")
    assert done.stdout == b"".join(word + b"|" for word in words) + b"\0\xfe\r\n"


@both_paths
def test_each_way_of_ending_has_its_own_status(path):
    Path("text").write_text("echo no interpreter line")
    assert_one_line_error(offcut("run", *path, "--", "no-such-program"), 127, "no-such-program", "not found")
    assert_one_line_error(offcut("run", *path, "--", "./text"), 126, "Permission denied")
    Path("text").chmod(0o755)
    assert offcut("run", *path, "--", "./text").stdout == b"no interpreter line\n"
    assert sh("kill -KILL $$", *path).returncode == 137
    classes = [json.loads(sh(text, "--json", *path).stdout).get("failureClass") for text in ("exit 137", "kill -9 $$")]
    assert classes == [None, "signal"]


def test_a_timeout_gives_the_partial_output_and_its_reference():
    done = sh("echo 'step 1 ok'; sleep 20", "--timeout", 1)
    assert (done.returncode, done.stdout) == (124, b"step 1 ok\n") and b"timed out" in done.stderr
    assert raw(reference(done)) == b"step 1 ok\n"
    assert b"timed out" in sh("sleep 20", "--timeout", 0.1).stderr


@pytest.mark.parametrize(
    ("script", "code", "wanted"),
    [
        ("printf '%020000d\\n' 1 2 3; echo 'error: link failed'; exit 1", 1, "error: link failed\n"),
        ("seq 20000; echo 'FATAL: bad schema' >&2; seq 20000; exit 2", 2, "FATAL: bad schema\n"),
        ("seq 900000; echo LAST", 0, "of 900001 lines shown; 6188900 bytes stored"),
        ("seq 900000; echo LAST", 0, "\nLAST\n"),
    ],
)
def test_long_output_keeps_its_end_its_status_and_every_byte(script, code, wanted):
    done, direct = sh(script), bash(script)
    assert done.returncode == code and wanted in seen(done)
    assert done.stderr.splitlines()[-1].startswith(b"[offcut] exit %d;" % code)
    assert_bounded(done)
    assert (raw(reference(done)), raw(reference(done), "--stderr")) == (direct.stdout, direct.stderr)
    assert offcut(*next_command(seen(done))).stdout


def test_the_smallest_budget_still_counts_and_refers():
    done = sh("seq 400 | grep '[0-9]'", "--max-tokens", 100)
    assert_bounded(done, 100)
    assert b"omitted]" in done.stdout and raw(reference(done)).decode() == numbers(400)


def test_head_and_tail_are_views_of_a_whole_capture():
    script = "echo 'crash: no config'; seq 5000; exit 1"
    head, tail = sh(script, "--head"), sh(script, "--tail")
    assert head.stdout.startswith(b"crash: no config\n1\n") and head.stdout.endswith(b"-5001 omitted]\n")
    assert tail.stdout.startswith(b"[... lines 1-") and tail.stdout.endswith(b"4999\n5000\n")
    assert raw(reference(tail)).startswith(b"crash") and b"--tail" in offcut("run", "--help").stdout


@both_paths
def test_one_pipe_keeps_the_order_of_the_streams(path):
    script, ordered = "for i in 1 2 3; do echo o$i; echo e$i >&2; done", b"o1\ne1\no2\ne2\no3\ne3\n"
    assert sh(script, "--merge", *path).stdout == sh(script, *path, stderr=subprocess.STDOUT).stdout == ordered


def test_json_fits_as_a_whole_and_describes_its_reference():
    done = sh(r"""yes '"a\b"' | head -3000 | cat -n; printf 'x\0\377' >&2; exit 4""", "--json", "--max-tokens", 500)
    document = json.loads(done.stdout)
    assert (done.returncode, document["exitCode"], done.stderr) == (4, 4, b"")
    [stored] = document["references"]
    assert (stored["stdoutBytes"], stored["stderrBytes"], stored["lostBytes"]) == (39000, 3, 0)
    assert stored["stdoutShown"][-1][1] == 3000 and raw(stored["id"], "--stderr") == b"x\0\xff"
    assert_bounded(done, 500)


def test_raw_has_no_budget_and_stores_nothing():
    done = sh("seq 90000; echo e >&2; exit 3", "--raw")
    assert (done.stdout.decode(), done.stderr, done.returncode) == (numbers(90000), b"e\n", 3)
    assert not os.path.exists(os.environ["OFFCUT_HOME"])


def test_a_gigabyte_takes_constant_memory_and_no_more_disk_than_its_quota():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (150 << 20, 150 << 20))

    quota = {"OFFCUT_MAX_CAPTURE_BYTES": "1M"}
    done = sh("yes restarting | head -c 1000000000; echo END", env=quota, preexec_fn=limit_memory)
    page = offcut("read", reference(done), "--raw")
    assert done.returncode == 0 and page.stdout.startswith(b"restarting\n") and page.stdout.endswith(b"END\n")
    lost = 1_000_000_004 - len(page.stdout)
    assert len(page.stdout) <= 1 << 20 and b"%d lost" % lost in done.stderr and b"%d bytes" % lost in page.stderr


@pytest.mark.parametrize(
    ("env", "cause"),
    [({"OFFCUT_HOME": "/dev/null/store"}, "Not a directory"), ({"OFFCUT_MAX_STORE_BYTES": "lots"}, "is 'lots'")],
)
@pytest.mark.parametrize("code", [0, 3])
def test_without_a_store_the_command_runs_once_and_its_result_arrives(env, cause, code):
    done = sh(f"echo ran >> count; seq 30000; exit {code}", env=env)
    assert done.returncode == code and done.stdout.endswith(b"30000\n") and cause in done.stderr.decode()
    assert Path("count").read_text() == "ran\n" and not REFERENCE.search(seen(done))
    assert_bounded(done)


def test_sixteen_hosts_share_one_store():
    script = f"for i in $(seq 16); do {OFFCUT} run --max-tokens 2000 -- seq $i 200000 > out$i 2> err$i & done; wait"
    assert bash(script).returncode == 0
    for first in range(1, 17):
        assert raw(REFERENCE.findall(Path(f"err{first}").read_text())[-1]).decode() == numbers(200000, first)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["rn"], ["unknown command", "did you mean 'run'"]),
        (["--bogus", "run"], ["unknown option", "--help"]),
        (["run", "--bogus", "--", "touch", "ran"], ["--bogus", "run --help"]),
        (["run", "touch", "ran"], ["put -- before"]),
        (["run"], ["either"]),
        (["run", "-c", "touch ran", "--", "true"], ["either"]),
        (["run", "--head", "--tail", "--", "touch", "ran"], ["not allowed"]),
        (["run", "--max-tokens", "99", "--", "touch", "ran"], ["100 to"]),
        (["--max-tokens", "many", "run", "--", "touch", "ran"], ["whole number"]),
        (["--timeout", "nan", "run", "--", "touch", "ran"], ["seconds"]),
        (["run", "--focus", "(", "--", "touch", "ran"], ["bad regex"]),
    ],
)
def test_bad_arguments_get_one_line_and_run_nothing(args, words):
    assert_one_line_error(offcut(*args), 2, *words)
    assert not Path("ran").exists()


def test_fit_treats_a_file_and_stdin_alike():
    Path("log").write_text(numbers(9000))
    from_file, from_stdin = offcut("fit", "log"), offcut("fit", stdin=numbers(9000).encode())
    assert from_file.stdout == from_stdin.stdout and raw(reference(from_stdin)).decode() == numbers(9000)
    assert b"exit" not in from_file.stderr and offcut("fit", stdin=b"\xffshort").stdout == b"\xffshort"
    assert_one_line_error(offcut("fit", "absent"), 1, "absent", "No such file")


def test_help_and_version():
    assert offcut("--version").stdout.startswith(b"offcut 0.")
    overview = offcut("--help").stdout.decode()
    for name in [line.split()[0] for line in offcut("commands").stdout.decode().splitlines()] + ["doctor"]:
        assert f"\n  {name} " in overview and offcut(name, "--help").stdout.startswith(f"usage: offcut {name}".encode())


def test_the_printed_command_works_when_offcut_is_not_on_the_path():
    env = {"PATH": "/usr/bin:/bin"}
    command = sh("seq 9000", env=env).stderr.decode().partition("more: ")[2]
    assert bash(command, env=os.environ | env).returncode == 0
