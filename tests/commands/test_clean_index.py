"""`read --clean` of a long stream leaves an index, which may save time and change nothing else."""

from pathlib import Path

import pytest

from offcut.commands._read import cleaned
from offcut.delivery import Budget, FileStore, Limits, MemoryStore
from offcut.host import BlockingHost
from support.common import REFERENCE

LINES = 120_000
COLOURED = "".join(f"\x1b[32m0%\r\x1b[Kline {number}\x1b[0m\r\n" for number in range(1, LINES + 1))
SHAPES = {
    "coloured": COLOURED,
    "redrawn": "".join(f"\x1b[A\x1b[Kline {number}\n{number}% of the work\n" for number in range(1, 9000)),
    "ended by CR": "".join(f"line {number}\r" for number in range(1, LINES + 1)),
}
QUERIES = [["--lines", "7000-7002", "-n"], ["--tail", "2"], ["--grep", "^line (5|8888|119999)$"], ["--bytes", "9-30"]]


def stored(host, text):
    return REFERENCE.findall(host.fit(text, Budget(100)))[-1]


def index_files():
    return list(Path("store/records").glob("*/clean.*"))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("capture_bytes", [1 << 30, 600_000], ids=["whole", "lossy"])
def test_later_pages_are_those_of_a_first_reader(shape, capture_bytes):
    with BlockingHost(store=FileStore("store", limits=Limits(capture_bytes))) as host:
        name = stored(host, SHAPES[shape])
        for query in QUERIES:
            for file in index_files():
                file.unlink()
            first, later = (host.run(["read", name, "--clean", *query]) for _ in range(2))
            assert first.exit_code == 0 and (first.stdout, first.stderr) == (later.stdout, later.stderr)
        assert first.stdout.startswith("ne 2\nline 3\n")


@pytest.mark.parametrize("store", [lambda: FileStore("store"), MemoryStore])
def test_a_later_page_cleans_only_its_own_block_and_the_two_ends(store, monkeypatch):
    with BlockingHost(store=store()) as host:
        name = stored(host, COLOURED * 2)
        host.run(["read", name, "--clean"])
        sizes, clean = [], cleaned.clean_terminal
        monkeypatch.setattr(
            cleaned, "clean_terminal", lambda text, **how: sizes.append(len(text)) or clean(text, **how)
        )
        assert host.run(["read", name, "--clean", "--lines", "70000"]).stdout == "line 70000\n"
    assert 0 < sum(sizes) < len(COLOURED)


@pytest.mark.parametrize("shape", ["coloured", "redrawn"])
def test_a_damaged_file_never_gives_a_wrong_page(shape):
    with BlockingHost(store=FileStore("store")) as host:
        read = ["read", stored(host, SHAPES[shape]), "--clean", "--lines", "7000"]
        assert host.run(read).stdout == "line 7000\n" and index_files()
        for file in index_files():
            file.write_bytes(file.read_bytes().replace(b"7", b"8"))
            assert host.run(read).stdout in ("", "line 7000\n") and host.run(read).stdout == "line 7000\n"


def test_an_index_displaces_no_record():
    with BlockingHost(store=FileStore("store")) as host:
        name = stored(host, SHAPES["redrawn"])
    with BlockingHost(store=FileStore("store", limits=Limits(100_000, len(SHAPES["redrawn"]) + 20_000))) as host:
        assert host.run(["read", name, "--clean", "--lines", "7000"]).stdout == "line 7000\n" and not index_files()
