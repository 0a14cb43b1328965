import os
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.delivery import Budget, FileStore, Limits, MemoryStore
from offcut.host import BlockingHost
from support.common import REFERENCE, assert_one_line_error, numbers, offcut, pages, raw, reference, sh


@pytest.fixture
def host():
    with BlockingHost() as host:
        yield host


def stored(host, text):
    return REFERENCE.findall(host.fit(text, Budget(100)))[-1]


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        (["--lines", "5-7"], "5\n6\n7\n"),
        (["--lines", "8999-99999"], "8999\n9000\n"),
        (["--lines=8999-", "-n"], "8999\t8999\n9000\t9000\n"),
        (["--bytes", "2-4"], "2\n3"),
        (["--tail", "2"], "8999\n9000\n"),
        (["--tail", "0"], ""),
        (["--grep", "^(50|53|90)$", "-C", "1"], "49-49\n50:50\n51-51\n52-52\n53:53\n54-54\n--\n89-89\n90:90\n91-91\n"),
        (["--grep", "000", "--lines", "1500-3000"], "2000:2000\n3000:3000\n"),
        (["--grep", "-x"], ""),
        (["--grep", r"1\s2"], ""),
    ],
)
def test_queries(host, flags, wanted):
    result = host.run(["read", stored(host, numbers(9000)), *flags])
    assert (result.stdout, result.exit_code) == (wanted, 0) and result.stderr.endswith("; end\n")


@pytest.mark.parametrize("form", ["{}.", "'{}'", '"{}",', "`{}`", "({})", " {} ", "\u201c{}\u201d.", "{}.0"])
def test_a_reference_is_accepted_as_it_gets_retyped(host, form):
    name = form.format(stored(host, numbers(900)).upper())
    assert host.run(["read", name, "--tail", "1"]).stdout == "900\n"


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["../etc"], 1, ["not a reference", "offcut list"]),
        (["oc_00000000"], 1, ["unknown reference"]),
        ([], 2, ["REF"]),
        (["REF", "--lines", "9-3"], 2, ["ends before it starts"]),
        (["REF", "--lines", "0-3"], 2, ["count from 1"]),
        (["REF", "--lines", "x"], 2, ["not a range"]),
        (["REF", "--lines", "9" * 5000], 2, ["18 digits"]),
        (["REF", "--lines", "901-"], 2, ["has lines 1-900"]),
        (["REF", "--bytes", "99999"], 2, ["has 3492 bytes"]),
        (["REF", "--grep", "a("], 2, ["bad regex"]),
        (["REF", "-C", "2"], 2, ["--grep"]),
        (["REF", "--tail", "2", "--lines", "3"], 2, ["not allowed"]),
    ],
)
def test_bad_input_gets_one_line(host, args, code, words):
    name = stored(host, numbers(900))
    assert_one_line_error(offcut("read", *[name if arg == "REF" else arg for arg in args]), code, *words)


def test_the_middle_of_a_long_output_can_be_searched():
    name = reference(sh("seq 600000; echo needle; seq 60000"))
    assert offcut("read", name, "--grep", "needle").stdout == raw(name, "--grep", "ne+dle") == b"600001:needle\n"


@given(st.lists(st.sampled_from(["a", "b", "hit", ""]), min_size=1, max_size=200), st.integers(0, 3))
def test_search_pages_add_up_to_what_grep_prints(lines, context):
    text = "".join(f"{line}\n" for line in lines) + "pad\n" * 200
    grep = subprocess.run(["grep", "-n", f"-C{context}", "hit"], input=text, capture_output=True, text=True).stdout
    with BlockingHost(store=MemoryStore()) as host:
        argv = ["read", stored(host, text), "--grep", "h.t", "-C", str(context)]
        assert "".join(page.stdout for page in pages(host, argv)) == (grep if context else grep.replace("--\n", ""))
        paged = "".join(page.stdout for page in pages(host, [*argv, "--max-tokens", "150"]))
    assert re.findall(r"\d+:hit", paged) == re.findall(r"\d+:hit", grep)


@pytest.mark.parametrize("position", [5, (1 << 20) - 3, (2 << 20) - 3, 2_500_000])
def test_a_match_deep_in_a_giant_line_is_shown_with_its_offset(host, position):
    name = stored(host, "first\n" + "x" * (position - 5) + " needle " + "y" * 1_000_000 + "\nlast needle")
    first, second = host.run(["read", name, "--grep", "needle"]).stdout.splitlines()
    offset = re.match(r"2:\[\.\.\. --bytes (\d+)-\]", first)[1]
    assert " needle " in first and second == "3:last needle"
    assert " needle " in host.run(["read", name, "--bytes", f"{offset}-"]).stdout[:300]


def test_a_search_finds_a_line_as_the_excerpt_showed_it_and_shows_it_as_it_is(host):
    name = stored(host, "\x1b[31merror\x1b[0m: boom\r\n" + numbers(900))
    assert host.run(["read", name, "--grep", "^error: boom$"]).stdout == "1:\\x1b[31merror\\x1b[0m: boom\\x0d\n"


def test_pages_step_over_lost_bytes_and_say_so():
    with BlockingHost(store=FileStore(limits=Limits(capture_bytes=8000))) as host:
        name = stored(host, numbers(9000))
        read = pages(host, ["read", name, "--max-tokens", "900"])
        assert all("lost to the size limit" in page.stderr for page in read)
        assert read[0].stdout.startswith("1\n") and read[-1].stdout.endswith("9000\n")
        assert host.run(["read", name, "--lines", "4000-4010"]).stdout == ""
        assert host.run(["read", name, "--grep", "^8990"]).stdout == "8990:8990\n"


def test_stderr_is_read_when_there_is_no_stdout():
    assert offcut("read", reference(sh("seq 9000 >&2")), "--tail", 1).stdout == b"9000\n"


def test_a_search_goes_on_to_stderr():
    done = offcut("read", reference(sh("seq 9000; echo needle >&2")), "--grep", "needle")
    assert done.stdout == b"1:needle\n" and b"in stderr" in done.stderr


def test_forget_goes_past_a_bad_reference(host):
    result = host.run(["forget", stored(host, numbers(900)), "oc_00000000", stored(host, numbers(900))])
    assert (result.stdout, result.exit_code) == ("deleted 2 records\n", 1) and "unknown reference" in result.stderr


def test_reading_writes_nothing(host):
    def snapshot():
        return {path: path.stat().st_ctime_ns for path in Path(os.environ["OFFCUT_HOME"]).rglob("*")}

    name, before = stored(host, numbers(9000)), snapshot()
    assert pages(host, ["read", name]) and name in host.run(["list"]).stdout
    assert snapshot() == before


def test_list_keeps_to_the_project_and_forget_deletes(tmp_path):
    for folder in ("one/.git", "one/deep", "two"):
        (tmp_path / folder).mkdir(parents=True)
    Path("one/.git/HEAD").touch()
    one, two = (reference(sh("seq 9000; exit 3", cwd=folder)) for folder in ("one/deep", "two"))
    listing = offcut("list", cwd="one").stdout.decode()
    assert REFERENCE.findall(listing) == [one] and "exit 3" in listing and "seq 9000" in listing
    assert REFERENCE.findall(offcut("list", "--all").stdout.decode()) == [two, one]
    assert offcut("forget", one).stdout == b"deleted 1 record\n"
    assert_one_line_error(offcut("read", one), 1, "deleted")
    assert offcut("gc", env={"OFFCUT_MAX_AGE_DAYS": "0"}).stdout.startswith(b"removed 1 record")
    assert_one_line_error(offcut("read", two), 1, "expired")


def test_a_long_listing_makes_no_record(host):
    for _ in range(12):
        stored(host, numbers(900))
    result = host.run(["list"], budget=Budget(100))
    assert "older records not shown" in result.stderr and not result.references


def test_the_smallest_budget_still_says_which_stream_matched_or_that_none_did():
    name = reference(sh("seq 3000; seq 5000 6000 >&2"))
    assert b"lines 1000-1000 of 1001 in stderr" in offcut("read", name, "--max-tokens", 100, "--grep", "5999").stderr
    assert b"no line matches" in offcut("read", name, "--max-tokens", 100, "--grep", "nothing", "--json").stdout


def test_grep_pages_through_every_match_in_a_giant_line(host):
    name = stored(host, "".join(f"{'x' * 9000} needle{number:02} " for number in range(12)))
    found = pages(host, ["read", name, "--grep", "needle", "--max-tokens", "300"])
    assert len(found) > 1 and found[-1].stderr.endswith("; end\n")
    assert re.findall(r"needle(\d\d)", "".join(page.stdout for page in found)) == [f"{n:02}" for n in range(12)]


def test_every_page_of_a_table_has_its_header(host):
    rows = [f"{number},item{number},ok\n" for number in range(3000)]
    name = stored(host, "id,name,state\n" + "".join(rows))
    found = [page.stdout for page in pages(host, ["read", name])]
    assert len(found) > 2 and all(page.startswith("id,name,state\n") for page in found)
    assert [row for page in found for row in re.findall(r"(?m)^\d.*\n", page)] == rows
    assert raw(name, "--lines", "3") == rows[1].encode()
