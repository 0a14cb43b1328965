"""The emulator and its answers, on bytes alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut._base.text import escape_controls
from offcut.delivery._values.terminal import clean_terminal
from offcut.scopes._process.terminal import Responder
from offcut.scopes._screen import Screen


def drawn(*chunks, **options):
    screen = Screen(**options)
    parts = [part for chunk in chunks for part in screen.feed(chunk)] + screen.hidden() + screen.visible()
    return "".join(part.text for part in parts)


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("a\nb\n\x1b[2Ac\x1b[2B\r", "c\nb\n"),
        ("old\nframe\n\x1b[2F\x1b[Jnew\n", "new\n"),
        ("one\r\n\x1b[H\x1b[2Jtwo", "two"),
        ("x" * 300 + "\r\n", "x" * 300 + "\n"),
        ("\u26a0\ufe0f warn \u65e5\u672c\x1b[2D\u8a9e e\u0301\n", "\u26a0\ufe0f warn \u65e5\u8a9e e\u0301\n"),
        ("all:\n\tcc\tx\n", "all:\n\tcc\tx\n"),
        ("a\x1b[sb\x1b[uc\x1b[ud\x1b7\n\x1b8e\n", "ade\n"),
        ("\x1b(0lq\x1b[3bk\x1b(B ok", "\u250c\u2500\u2500\u2500\u2500\u2510 ok"),
        ("$ \x1b[?1049h\x1b[5;5Hfull\x1b[?1049lback", "$ back"),
        ("a\nb\n\nd\x1b[2H\x1b[M\x1b[4H", "a\n\nd\n"),
        ("\x1b[?7l" + "x" * 130 + "y", "x" * 119 + "y"),
        ("ac\b\x1b[4hb\x1b[4l\n", "abc\n"),
        ("\x1b[>4;2m\x1b[?u\x1b[38:2::1:2:3m\x1bP+q544e\x1b\\\x1b]0;title\x07\x1b[2 q\x1b[9Ktext", "text"),
        ("Name:\x1b[C", "Name: "),
    ],
)
def test_it_shows_what_a_terminal_would_however_the_output_is_cut(output, shown):
    data = output.encode()
    assert drawn(data) == drawn(*(bytes([byte]) for byte in data)) == shown


def test_without_a_terminal_a_frame_may_be_wider_and_higher_than_a_screen():
    def frame(word):
        return "".join(f"{row} {word * 30}\n" for row in range(90))

    assert drawn(f"{frame('stale')}\x1b[90A{frame('final')}".encode(), is_terminal=False) == frame("final")


CODES = [*"\x1b[]?;019ABCDHJKLMPSTXbhlmrsu@\r\n\b\t\x07\x00\x0e\x9b(", "\x1b[", "\x1b[?1049", "\u65e5", "word " * 30]


@given(st.lists(st.sampled_from(CODES), max_size=200).map("".join), st.integers(0, 400))
def test_no_output_breaks_it_or_leaves_a_control_code(output, cut):
    data = output.encode()
    shown = drawn(data)
    assert escape_controls(shown) == shown == drawn(data[:cut], data[cut:])


@pytest.mark.parametrize("size", [1000, 50_000, 1 << 20])
@pytest.mark.parametrize(
    "line", ["\x1b[32mline\x1b[m {}\r\n", "long line {} " + "x" * 9000 + "\n", "{} ", "\x1b[38;5;33m{}\x1b[m "]
)
def test_long_plain_text_goes_around_the_emulator_and_loses_nothing(size, line):
    text = "".join(map(line.format, range(600_000 // len(line)))).rstrip(" ")
    data, screen = f"stale\n\x1b[A\x1b[2K{text}\nstale\n\x1b[A\x1b[2Kend".encode(), Screen()
    parts = [part for start in range(0, len(data), size) for part in screen.feed(data[start : start + size])]
    assert clean_terminal("".join(part.text for part in parts + screen.visible())) == f"{clean_terminal(text)}\nend"
    assert size < len(data) or screen.work < len(data) / 4


def test_it_tells_new_text_from_text_that_was_seen():
    screen = Screen()
    screen.feed(b"kept\r\nagain\r\n> ")
    screen.mark_seen()
    assert not any(line.is_new for line in screen.visible())
    screen.feed(b"typed\x1b[A\ragain")
    assert screen.visible() == [("kept\n", 4), ("again\n", 0), ("> typed\n", 2)]


@given(st.integers(1, 9))
def test_each_query_is_answered_once_however_it_is_cut(size):
    data, responder = b"a\r\nbcd\x1b[6n\x1b[c\x1b]11;?\x1b\\\x1b[999;999H\x1b[6n\x1b[5n\x1b[31m", Responder()
    answers = b"".join(responder.answers(data[start : start + size]) for start in range(0, len(data), size))
    assert answers == b"\x1b[2;4R\x1b[?1;2c\x1b]11;rgb:0000/0000/0000\x1b\\\x1b[40;120R\x1b[0n"
