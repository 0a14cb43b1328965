"""Each piece of work beside its baseline, in turns, in one run. Prints medians, ratios and any target that is missed.

    python benchmarks/speed.py [--logs FOLDER] [--only WORD]

Run it with the Python of an environment into which Offcut's wheel is installed, as `make bench` does. FOLDER holds
real `*.log` files; without it, the recorded runs in `tests/fixtures/modern` stand in.
"""

import argparse
import contextlib
import difflib
import functools
import html
import itertools
import json
import lzma
import os
import random
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from unittest import mock

from offcut.delivery import Budget, FileStore
from offcut.delivery._store.archive.s3 import S3Archive
from offcut.host import BlockingHost

OFFCUT = str(Path(sys.executable).with_name("offcut"))
PROJECT = Path(__file__).absolute().parent.parent
MB = 1_000_000
Work = Callable[[], object]
SETTINGS = """
mask_secrets = true
secret_patterns = ["acme_[0-9a-f]{32}"]

[[rules]]
match = "pytest*"
max_tokens = 3000
"""
AGENT = {"AI_AGENT": "a_agent", "DEPLOY_TOKEN": os.urandom(20).hex()}
"""With these, the default settings have a secret to look for."""
PLAIN_UPLOAD = """
import pathlib, sys, obstore.store
obstore.store.S3Store(sys.argv[1], client_options={"allow_http": True}).put("plain", pathlib.Path(sys.argv[2]))
"""
ECHO_SERVER = """
from mcp.server import MCPServer
server = MCPServer("echo", log_level="ERROR")
@server.tool()
async def echo(text: str) -> str:
    return text
server.run()
"""


def command(*argv: object, **env: str) -> Work:
    return lambda: subprocess.run(list(map(str, argv)), input=b"", capture_output=True, env=os.environ | env)


def let_go_after(seconds: float, *argv: str) -> Work:
    """For a command that waits for its stdin to end. It then ends at the same time, however long it took to start."""

    def work() -> None:
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            time.sleep(seconds)
            process.communicate()

    return work


def failing(path: str) -> list[str]:
    return [OFFCUT, "run", "--", "sh", "-c", 'cat "$0"; exit 1', path]


def stored(path: str) -> tuple[str, int]:
    """The reference and the number of lines of a new record of that file."""
    notice = command(*failing(path))().stderr.decode().splitlines()[-1]
    lines, name = re.search(r"of (\d+) lines shown.*(oc_\w+)", notice).groups()
    return name, int(lines)


def medians(rounds: int, *works: Work, tidy: Work = lambda: None) -> list[float]:
    """The turns are shuffled, since a large run is slowed or sped by the memory that the one before it has freed."""
    times: list[list[float]] = [[] for _ in works]
    chance, turns = random.Random(0), list(zip(works, times, strict=True))
    for _ in range(rounds + 1):
        for work, taken in chance.sample(turns, len(turns)):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
            tidy()
    return [median(taken[1:]) for taken in times]


def verdict(value: float, target: float, unit: str) -> str:
    return f"{target:g}{unit} {'ok' if value <= target else 'MISSED'}"


def report(name: str, target: float | None, ours: float, baseline: float) -> None:
    ratio = ours / baseline
    times = f"{ours * 1000:8.1f} ms {baseline * 1000:8.1f} ms"
    print(f"{name:44} {times} {ratio:6.2f}x  {verdict(ratio, target, 'x') if target else ''}", flush=True)


def peak_megabytes(argv: list[str]) -> float:
    # A child's peak counts its parent's at the fork, so a small process does the measuring.
    measure = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"
    done = subprocess.run([sys.executable, "-S", "-c", measure, *argv], input=b"", capture_output=True)
    return int(done.stdout.split()[-1]) / (MB if sys.platform == "darwin" else 1000)


def report_peaks(big: list[str], small: list[str]) -> None:
    print(f"{'  peak memory at 400 MB, and at 40 MB':44} {peak_megabytes(big):8.1f} MB {peak_megabytes(small):8.1f} MB")


def write_file(name: str, texts: list[bytes], size: int) -> str:
    with open(name, "wb") as file:
        for text in itertools.cycle(texts):
            if not file.write(text[: size - file.tell()]):
                return name
    return name


def empty_store() -> None:
    shutil.rmtree(os.environ["OFFCUT_HOME"], ignore_errors=True)
    Path("copy").unlink(missing_ok=True)


def start_up(logs: list[bytes]) -> None:
    python = command(sys.executable, "-c", "pass")
    subprocess.run([OFFCUT, "setup", "claude"], capture_output=True, check=True)
    command(OFFCUT, "run", "--", "seq", 9000)()  # The account begins, so that each later call adds to it.
    wrapped = command(Path.home() / ".local/share/offcut/claude/shell", "echo hi && pwd -P >| /dev/null", **AGENT)
    report("echo hi through the client wrapper", 1.7, *medians(80, wrapped, python))
    report("offcut run -- echo hi", 2.5, *medians(80, command(OFFCUT, "run", "--", "echo", "hi"), python))
    log = write_file("90k", [min(logs, key=lambda text: abs(len(text) - 90_000))], 90_000)
    report("a failing 90 kB log", 9, *medians(40, command(*failing(log)), python))
    slow = ["sh", "-c", 'read -r _; cat "$0"; exit 1', log]
    fitted, plain, start = medians(30, let_go_after(0.7, OFFCUT, "run", "--", *slow), let_go_after(0.7, *slow), python)
    report("the delay after it, if it takes 0.7 s", 5, fitted - plain, start)
    reading = command(OFFCUT, "read", stored(log)[0], "--lines", "100-119")
    report("read of twenty of its lines", 4.5, *medians(40, reading, python))


def waiting(logs: list[bytes]) -> None:
    """What importing ahead costs a command that turns out to print little."""
    python = command(sys.executable, "-c", "pass")
    cases = {f"sleep {seconds}": ([], ["sleep", seconds]) for seconds in (0.04, 0.08, 0.3)}
    if shutil.which("taskset"):
        one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
        cases["a busy command on one core"] = one_core, ["awk", "BEGIN { while (i < 1e7) i++ }"]
    for label, (lead, argv) in cases.items():
        fitted, plain, start = medians(40, command(*lead, OFFCUT, "run", "--", *argv), command(*lead, *argv), python)
        report(f"added to {label}", 2.5, fitted - plain, start)


def behind_filters(logs: list[bytes]) -> None:
    """What is added to the same shell text when it runs plainly, for a program that passes."""
    python, shell = command(sys.executable, "-c", "pass"), Path.home() / ".local/share/offcut/claude/shell"
    subprocess.run([OFFCUT, "setup", "claude"], capture_output=True, check=True)
    command(OFFCUT, "run", "--", "seq", 9000)()
    write_file("passing", [b"test_orders.py::test_tax PASSED\n"], 90_000)
    Path("check").write_text("#!/bin/sh\ncat passing\n")
    Path("check").chmod(0o755)
    for label, text in (
        ("| tail -30", "./check 2>&1 | tail -30"),
        ("| grep | head", "./check 2>&1 | grep -c PASSED | head -30"),
        ("a chain", "echo --; ./check > log; wc -l log && tail -n 3 log"),
    ):
        as_a_call = f"eval '{text}' < /dev/null && pwd -P >| /dev/null"
        wrapped, run = command(shell, as_a_call, **AGENT), command(OFFCUT, "run", "-c", text)
        *ours, plain, start = medians(60, wrapped, run, command("bash", "-c", text), python)
        for way, taken in zip(("the wrapper", "run -c"), ours, strict=True):
            report(f"added by {way} to {label}", 3, taken - plain, start)


def floors(logs: list[bytes]) -> None:
    """What a failing log costs before any of it is looked at. These have no target."""
    python = command(sys.executable, "-c", "pass")
    loading = (
        "from offcut.host._cli.preload import preloading; import gc, os; gc.disable(); [*preloading()]; os._exit(0)"
    )
    libraries = "import contextlib, json, pathlib, re, signal, threading, typing, zlib"
    for label, program in (("the standard library that a log needs", libraries), ("all that a log needs", loading)):
        report(f"loading {label}", None, *medians(40, command(sys.executable, "-c", program), python))


def with_settings(logs: list[bytes]) -> None:
    """A settings file with a rule, full masking, a secret in the environment, and an account that has begun."""
    Path("config/offcut").mkdir(parents=True)
    Path("config/offcut/config.toml").write_text(SETTINGS)
    env = {"XDG_CONFIG_HOME": os.path.abspath("config"), **AGENT}
    python, shell = command(sys.executable, "-c", "pass"), Path.home() / ".local/share/offcut/claude/shell"
    subprocess.run([OFFCUT, "setup", "claude"], capture_output=True, check=True)
    command(OFFCUT, "run", "--", "seq", 9000, **env)()
    wrapped = command(shell, "echo hi && pwd -P >| /dev/null", **env)
    report("echo hi through the wrapper, masked", 2.2, *medians(80, wrapped, python))
    report("offcut run -- echo hi, masked", 3, *medians(80, command(OFFCUT, "run", "--", "echo", "hi", **env), python))
    argv = failing(write_file("400M", logs, 400 * MB))
    masked, plain = command(*argv, **env), command(*argv, OFFCUT_MASK_SECRETS="0")
    report("400 MB of logs, masked against unmasked", 1.2, *medians(15, masked, plain, tidy=empty_store))


def library(logs: list[bytes]) -> None:
    import anyio

    from offcut.host import Host

    def plain() -> object:
        return subprocess.run(["echo", "hi"], capture_output=True)

    with BlockingHost() as host:
        report("echo hi through BlockingHost", 2, *medians(500, lambda: host.run(["run", "--", "echo", "hi"]), plain))

    async def in_a_loop() -> None:
        ours, theirs = [], []
        async with Host() as host:
            for _ in range(500):
                start = time.perf_counter()
                await host.run(["run", "--", "echo", "hi"])
                middle = time.perf_counter()
                plain()
                ours.append(middle - start)
                theirs.append(time.perf_counter() - middle)
        report("echo hi through Host", 2, median(ours), median(theirs))

    anyio.run(in_a_loop)


def large(logs: list[bytes]) -> None:
    big, small = write_file("400M", logs, 400 * MB), write_file("1M", logs, MB)
    copy = command("sh", "-c", "cat 400M | cat > copy")
    report("400 MB of logs, failing", 3, *medians(9, command(*failing(big)), copy, tidy=empty_store))
    peak = peak_megabytes(failing(big))
    print(f"{'  its peak memory':44} {peak:8.1f} MB {'':19}  {verdict(peak, 100, ' MB')}")

    def middle(path: str) -> tuple[str, Work]:
        name, lines = stored(path)
        return name, command(OFFCUT, "read", name, "--lines", f"{lines // 2}-{lines // 2 + 20}")

    (name, from_big), (_, from_small) = middle(big), middle(small)
    report("read --lines from 400 MB, against 1 MB", 1.3, *medians(20, from_big, from_small))
    searches = command(OFFCUT, "read", name, "--grep", "zebrafish"), command("grep", "-n", "zebrafish", big)
    report("read --grep in 400 MB", 4, *medians(7, *searches))

    def first_page() -> None:
        for index in Path(os.environ["OFFCUT_HOME"]).rglob("clean.*"):
            index.unlink()
        command(OFFCUT, "read", name, "--clean", "--lines", "1-100")()

    second_page = command(OFFCUT, "read", name, "--clean", "--lines", "101-200")
    report("read --clean of 400 MB: second page, first", 0.1, *medians(3, second_page, first_page))
    empty_store()


def growth(logs: list[bytes]) -> None:
    errors = b"".join(b"src/f%d.c:%d: error: no member named 'x%d'\n" % (n, n, n) for n in range(50_000))
    shapes = {
        "logs": logs,
        "one line": [b"x" * MB],
        "newlines": [b"\n" * MB],
        "redraws": [b"\r\x1b[K42%" * MB],
        "redrawn rows": [b"".join(b"\x1b[2A\x1b[Jbuilding %d%%\n  unit%d.o\n" % (n % 100, n) for n in range(50_000))],
        "errors": [errors],
    }
    of_logs = command(*failing(write_file("logs", logs, 400 * MB)))
    for shape, texts in shapes.items():
        big, small = (failing(write_file(f"{size}M", texts, size * MB)) for size in (400, 40))
        times = medians(7, command(*big), of_logs, command(*small), tidy=empty_store)
        report(f"400 MB of {shape}, against 40 MB", 10, times[0], times[2])
        if shape != "logs":
            report("  against 400 MB of logs", 5 if shape == "redrawn rows" else 2, times[0], times[1])
        report_peaks(big, small)
    Path("logs").unlink()


def sample_outputs() -> dict[str, tuple[str, bytes]]:
    """For each kind of output, a command and about a megabyte of what it prints, made from Python's library."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = sorted(path.relative_to(library) for path in library.rglob("*.py*") if "site-packages" not in path.parts)
    sources = {path.name: path.read_text(errors="replace") for path in sorted(library.glob("[a-f]*.py"))}
    lines = [(name, n, line) for name, text in sources.items() for n, line in enumerate(text.splitlines(), 1)]
    records = [{"file": name, "line": n, "width": len(line), "code": line.strip()} for name, n, line in lines[:12_000]]
    changes = (
        difflib.unified_diff(text.splitlines(True), text.replace("None", "()").splitlines(True), name, name)
        for name, text in sources.items()
    )

    def document(opening: str, row: str, closing: str = "") -> list[str]:
        """Whole, and just under 90 kB."""
        rows = [row.format(**record | {"code": html.escape(ascii(record["code"]))}) for record in records]
        sizes = itertools.accumulate(map(len, rows), initial=len(opening + closing))
        return [opening, *rows[: sum(size < 90_000 for size in sizes) - 1], closing]

    entry = "- file: {file}\n  line: {line}\n  text:\n    width: {width}\n    code: |\n      {code}\n"
    item = '- listitem [ref=e{line}]:\n  - link "{file}" [ref=a{line}]:\n    - /url: /{line}\n  - text: {code}\n'
    case = '<testcase classname="{file}" name="test_{line}"><system-out>{code}</system-out></testcase>\n'
    failure = '<testcase name="test_0"><failure>assert 1 == 2</failure></testcase></testsuite>\n'
    texts = {
        "hits": ("grep -rn self .", [f"{name}:{n}:{line}\n" for name, n, line in lines if "self" in line]),
        "source": ("cat all.py", sources.values()),
        "JSON": ("curl URL", [json.dumps({"items": records[:1030]}), "\n"]),
        "JSON Lines": ("cat all.jsonl", [f"{json.dumps(record)}\n" for record in records]),
        "YAML": ("tool", document("items:\n", entry)),
        "XML": (
            "tool",
            document("<all>\n", '<row file="{file}" line="{line}"><code>{code}</code></row>\n', "</all>\n"),
        ),
        "HTML": ("curl URL", document("<html>\n", '<h2>{file}</h2><p><a href="#{line}">{line}</a> {code}</p>\n')),
        "snapshot": ("tool", document("", item)),
        "tree": ("deps", document("all\n", "+- {file}@{line}\n|  \\- part@{width}\n")),
        "JUnit": ("cat report.xml", document("<testsuite>\n", case, failure)),
        "table": ("cat all.csv", ["file,line,width\n", *(f"{name},{n},{len(line)}\n" for name, n, line in lines)]),
        "listing": ("find .", [f"./{path}\n" for path in paths]),
        "diff": ("git diff", itertools.chain.from_iterable(changes)),
        "history": ("git log --oneline", [f"{n * 7919:07x} {line.strip()}\n" for _, n, line in lines]),
        "passing log": ("make", [f"compiling {path}\n" for path in paths]),
    }
    return {kind: (printer, "".join(parts).encode()) for kind, (printer, parts) in texts.items()}


def kinds(logs: list[bytes]) -> None:
    def fit(printer: str, status: int, path: str) -> list[str]:
        return [OFFCUT, "fit", "--command", printer, "--status", str(status), path]

    log = command(*fit("make", 1, write_file("90k", [min(logs, key=lambda text: abs(len(text) - 90_000))], 90_000)))
    for kind, (printer, text) in sample_outputs().items():
        Path("small").write_bytes(text[:90_000].rpartition(b"\n")[0] + b"\n")
        report(f"90 kB of {kind}, against a failing log", 1, *medians(15, command(*fit(printer, 0, "small")), log))
        report_peaks(*(fit(printer, 0, write_file(f"{size}M", [text], size * MB)) for size in (400, 40)))
        empty_store()


def crowded(logs: list[bytes]) -> None:
    with BlockingHost([], store=FileStore("full")) as host:
        for _ in range(20_000):
            host.fit(b"\0" * 600, Budget(100))
    argv = failing(write_file("20k", logs, 20_000))
    report("a run with 20,000 records stored", 1.2, *medians(20, command(*argv, OFFCUT_HOME="full"), command(*argv)))
    for number in range(200):
        Path(f"site/m{number}-1.dist-info").mkdir(parents=True)
        Path(f"site/m{number}-1.dist-info/METADATA").write_text(f"Name: m{number}\nVersion: 1\n")
        Path(f"site/m{number}-1.dist-info/entry_points.txt").write_text(
            f"[offcut.modules]\nm{number} = m{number}:module\n"
        )
        Path(f"site/m{number}.py").write_text(f"from offcut.catalog import Module\nmodule = Module('m{number}')\n")
    report("a run with 200 modules installed", 1.2, *medians(20, command(*argv, PYTHONPATH="site"), command(*argv)))


def files(logs: list[bytes]) -> None:
    for size in (4, 400):
        path = write_file(f"{size}M", [b"a line of text\n" * 1000], size * MB)
        argv = [OFFCUT, "cat", f"{path}:{size * 60_000}-{size * 60_000 + 9}"]
        print(f"{f'cat of ten lines in {size} MB: peak memory':44} {peak_megabytes(argv):8.1f} MB")
    shutil.copytree(sysconfig.get_path("stdlib"), "tree", ignore=shutil.ignore_patterns("site-packages", "*.a"))
    os.chdir("tree")
    command(
        "sh", "-c", "git init -q; git add -A; git -c user.name=b -c user.email=b@b commit -qm b; sleep 2; git status"
    )()
    print(f"--track, in a copy of Python's library: {len(command('git', 'ls-files')().stdout.split())} files")
    for label, script in (
        ("changes a file", "echo x >> this.py; seq 3000"),
        ("changes none", "seq 3000"),
        ("prints little", "true"),
    ):
        runs = [command(OFFCUT, "run", *flags, "-c", script) for flags in (["--track"], [])]
        tracked, plain, status = medians(25, *runs, command("git", "status"))
        report(f"  added to a run that {label}", 6, tracked - plain, status)
    os.chdir("..")


def sample_logs(folder: Path | None) -> Iterator[bytes]:
    if folder:
        yield from (path.read_bytes() for path in sorted(folder.rglob("*.log")))
        return
    for path in sorted(PROJECT.glob("tests/fixtures/modern/*.xz")):
        for run in json.loads(lzma.decompress(path.read_bytes())).values():
            yield (run["stdout"] + run["stderr"]).encode()


def proxy(logs: list[bytes]) -> None:
    """The SDK's client and a server on the SDK, connected directly and through the proxy."""
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters

    server = [sys.executable, "-c", ECHO_SERVER]
    with start_blocking_portal() as portal, contextlib.ExitStack() as connections:

        def calling(program: str, *args: str) -> Work:
            connecting = Client(StdioServerParameters(command=program, args=list(args), env=dict(os.environ)))
            client = connections.enter_context(portal.wrap_async_context_manager(connecting))
            return lambda: portal.call(client.call_tool, "echo", {"text": "hi"})

        report(
            "a small MCP call through the proxy",
            2.5,
            *medians(500, calling(OFFCUT, "proxy", "--", *server), calling(*server)),
        )


def archive(logs: list[bytes]) -> None:
    """Against the real S3 server that the tests use, on loopback."""
    sys.path.append(str(PROJECT / "tests"))
    from support import s3_servers

    if not s3_servers.PROGRAM:
        print("the archive is not measured, since minio is missing; `.ci/run` installs it")
        return
    with s3_servers.Server("s3") as server, s3_servers.Gate(server.port) as gate:
        direct, counted = (
            s3_servers.variables(port) | {"OFFCUT_ARCHIVE": f"s3://{s3_servers.BUCKET}/bench"}
            for port in (server.port, gate.port)
        )

        def count(label: str, work: Work) -> tuple[int, float]:
            with gate.counting() as requests:
                work()
            methods = ", ".join(f"{number} {name}" for name, number in Counter(r.method for r in requests).items())
            mebibytes = sum(each.received for each in requests) / (1 << 20)
            print(f"{label:44} {methods}; {mebibytes:.2f} MiB received")
            return len(requests), mebibytes

        def forget() -> None:
            command(OFFCUT, "forget", "--all", "--every-worker", **direct)()
            empty_store()
            os.sync()  # Or each run would pay for what the one before it has written.

        def publish(argv: list[str]) -> str:
            """An upload that fails would be fast."""
            notice = command(*argv, **direct)().stderr.decode().splitlines()[-1]
            assert "oc_" in notice and "is local" not in notice, notice
            return notice

        for label, size, rounds in (("400 MB", 400 * MB, 7), ("90 kB", 90_000, 30)):
            argv = failing(path := write_file("log", logs, size))
            plain_argv = [sys.executable, "-c", PLAIN_UPLOAD, s3_servers.BUCKET, path]
            upload = functools.partial(subprocess.run, plain_argv, env=os.environ | direct, check=True)
            shared, local, plain = medians(
                rounds, functools.partial(publish, argv), command(*argv), upload, tidy=forget
            )
            report(f"publishing {label}, less local, against upload", 1.3, shared - local, plain)
        publish(argv)  # A worker's first upload in an hour also looks for what has expired.
        count("  requests to publish 90 kB", command(*argv, **counted))

        with mock.patch.dict(os.environ, direct):
            data, bucket = Path(path).read_bytes(), S3Archive(direct["OFFCUT_ARCHIVE"])
            with BlockingHost([]) as sharing, BlockingHost([], archive="") as alone:
                fits = (functools.partial(host.fit, data) for host in (sharing, alone))
                shared, local, plain = medians(60, *fits, lambda: bucket.put("plain", data))
            report("the same in a running host", 1.3, shared - local, plain)
            peak = peak_megabytes(failing(write_file("log", logs, 400 * MB)))
            print(f"{'publishing 400 MB: peak memory':44} {peak:8.1f} MB")
        forget()

        def middle(size: int) -> list[str]:
            notice = publish(failing(write_file("log", logs, size)))
            lines, name = re.search(r"of (\d+) lines shown.*(oc_\w+)", notice).groups()
            return [OFFCUT, "read", name, "--lines", f"{int(lines) // 2}-{lines}"]

        big, small = middle(400 * MB), middle(MB)
        pages = command(*big, **direct), command(*small, **direct)
        empty_store()
        report("a cold page from 400 MB, against 1 MB", 1.3, *medians(20, *pages, tidy=empty_store))
        requests, mebibytes = count("  its requests", command(*big, **counted))
        print(f"{'  their targets':44} {verdict(requests, 4, ' requests')}; {verdict(mebibytes, 3, ' MiB')}")
        count("  the same again", command(*big, **counted))
        count(
            "  requests to expire the two records",
            command(OFFCUT, "gc", "--every-worker", OFFCUT_MAX_AGE_DAYS="0", **counted),
        )
    empty_store()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path)
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    if not (logs := list(filter(None, sample_logs(options.logs)))):
        parser.error(f"there is no *.log file in {options.logs}")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.clear()
        os.environ.update(HOME=scratch, OFFCUT_HOME=f"{scratch}/store", PATH="/usr/bin:/bin", LANG="C.UTF-8")
        print(f"{'':44} {'Offcut':>11} {'baseline':>11} {'ratio':>7}  target")
        for part in (
            start_up,
            waiting,
            floors,
            behind_filters,
            with_settings,
            library,
            proxy,
            large,
            growth,
            kinds,
            crowded,
            files,
            archive,
        ):
            if not options.only or part.__name__ in options.only:
                part(logs)


if __name__ == "__main__":
    main()
