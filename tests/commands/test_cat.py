import os
import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.delivery import Budget, MemoryStore
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support.common import REFERENCE, assert_bounded, numbers, offcut, raw


def test_short_files_are_whole_and_long_ones_share_the_rest():
    for name, count in (("long", 9000), ("short", 3), ("longer", 90000)):
        Path(name).write_text(numbers(count))
    done = offcut("cat", "long", "short", "longer:101-")
    assert_bounded(done)
    first, short, last = re.split(r"==> .* <==\n", done.stdout.decode())[1:]
    assert short == numbers(3) and abs(first.count("\n") - last.count("\n")) < 20 and first.count("\n") > 350
    Path("longer").write_text("edited since\n")
    for section, whole in ((first, numbers(9000)), (last, numbers(90000, 101))):
        assert section.rpartition("[...")[0] + raw(REFERENCE.findall(section)[0]).decode() == whole
    assert offcut("read", REFERENCE.findall(last)[0], "--lines", 5000, "-n").stdout == b"5000\t5000\n"


@pytest.mark.parametrize("saved", [b"a\nb\nc\n", b"a\r\nb\r\nc\r\n", b"\xef\xbb\xbfa\nb\nc\n", b"a\nb\nc"])
@pytest.mark.parametrize("name", ["plain", "with space", "odd:1-2", "-dash"])
def test_a_file_reads_the_same_however_it_was_saved_or_named(saved, name):
    Path(name).write_bytes(saved)
    with BlockingHost() as host:
        assert host.run(["cat", "-n", "--", name]).stdout == "1\ta\n2\tb\n3\tc\n"
        assert host.run(["cat", "--", f"{name}:2-9"]).stdout == "b\nc\n"


def test_stray_bytes_are_escaped_and_a_giant_line_is_cut():
    Path("latin").write_bytes(b"caf\xe9\n")
    Path("giant").write_text("é" * 900_000)
    done = offcut("cat", "latin", "giant")
    assert "café\n==> giant <==\néé" in done.stdout.decode() and b" [...]\n[... lines from 1 " in done.stdout
    assert raw(REFERENCE.findall(done.stdout.decode())[0]) == Path("giant").read_bytes()


def test_each_item_fails_alone_with_its_cause():
    Path("good").write_text("fine\n")
    Path("binary").write_bytes(b"\x7fELF\0")
    os.mkfifo("fifo")
    causes = {
        ".": "folder",
        "/dev/zero": "device",
        "fifo": "pipe",
        "binary": "binary",
        "absent": "No such",
        "good:5-6": "only 1 lines",
        "good:3-2": "ends before",
    }
    done = offcut("cat", *causes, "good")
    assert (done.returncode, done.stdout) == (1, b"==> good <==\nfine\n")
    for line, (item, cause) in zip(done.stderr.decode().splitlines(), causes.items(), strict=True):
        assert line.startswith(f"cat: {item}: ") and cause in line


@given(
    st.lists(st.tuples(st.integers(0, 900), st.integers(1, 300)), min_size=1, max_size=12),
    st.integers(100, 1500),
    st.booleans(),
)
def test_any_batch_fits_and_loses_no_row(shapes, tokens, numbered):
    for index, (count, width) in enumerate(shapes):
        Path(str(index)).write_text("".join(f"<{index}.{row}>{'x ' * width}\n" for row in range(count // width)))
    with BlockingHost(store=MemoryStore()) as host:
        result = host.run(["cat", *["-n"] * numbered, *map(str, range(len(shapes)))], budget=Budget(tokens))
        stored = [
            host.store.open(Retained.user(), reference.id).stdout.read().decode() for reference in result.references
        ]
    assert result.exit_code == 0 and Budget(tokens).fits(result.stdout, result.stderr), result.stderr
    everything = "".join(Path(str(index)).read_text() for index in range(len(shapes)))
    assert set(re.findall(r"<\d+\.\d+>", result.stdout + "".join(stored))) == set(re.findall(r"<.*>", everything))


def test_ten_lines_of_a_large_file_take_little_memory_and_are_observed():
    Path("large").write_text(numbers(2_000_000))
    seen = []
    with BlockingHost(observer=seen.append) as host:
        tracemalloc.start()
        result = host.run(["cat", "large:1999991-2000000"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert result.stdout == numbers(2_000_000, 1_999_991) and peak < 2_000_000 and seen[0].complete


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("utf-16", "Größe ファイル"),
        ("utf-8-sig", "Größe ファイル"),
        ("latin-1", "Die Größe der Straße, s'il vous plaît"),
        ("shift_jis", "設定ファイルが見つかりません。"),
    ],
)
def test_a_file_in_another_encoding_reads_as_its_text(encoding, line, end):
    Path("saved").write_text(f"{line}\n" * 9, encoding=encoding, newline=end)
    assert offcut("cat", "-n", "saved:8-").stdout.decode() == f"8\t{line}\n9\t{line}\n"
    assert offcut("cat", "--raw", "saved").stdout == Path("saved").read_bytes()


def test_one_damaged_byte_does_not_change_the_encoding():
    Path("names").write_bytes("Müller, José\n".encode() * 9 + b"caf\xe9\n")
    assert offcut("cat", "names:1").stdout.decode() == "Müller, José\n"
