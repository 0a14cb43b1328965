"""The laws, over arbitrary bytes, budgets and chunk boundaries."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut._base.text import escape_controls, to_bytes, to_text
from offcut.catalog import STORE, Definition, Module, Spec
from offcut.delivery import Budget, Channel, MemoryStore, Output, Style
from offcut.delivery._values.channel import AS_JSON
from offcut.delivery._values.output import to_json
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support.common import GAP, REFERENCE, module_of, pages

USER = Retained.user()
FRAGMENTS = [b"\n", b"\r", b"\r\n", b"\x1b[31m", b"error: boom\n", b"\xe7\xb7\xa8", b"\xff", b"\0", b'"', b"ok 12 "]
repeated = st.builds(bytes.__mul__, st.sampled_from(FRAGMENTS) | st.binary(max_size=40), st.integers(1, 400))
streams = st.lists(repeated, max_size=8).map(b"".join)
sizes = st.builds(Budget, st.integers(100, 3000)) | st.builds(Budget, st.integers(100, 3000), st.integers(300, 9000))
budgets = sizes | st.builds(Budget, st.integers(100, 3000), meter=st.just(len))
statuses = st.sampled_from([0, 1, 137])
views = st.sampled_from(["", "head", "tail"])


def writing(stdout, stderr, code, chunk=1 << 20, view=""):
    """A host whose command writes these streams to a capture."""

    def run(store, request):
        with store.capture(request.scope, request.budget, style=Style(view)) as capture:
            for stream, data in (("stdout", stdout), ("stderr", stderr)):
                for start in range(0, len(data), chunk):
                    capture.write(data[start : start + chunk], stream)
            return capture.output(code)

    module = Module("m", service=lambda store: store, requires=[STORE], commands=[Definition(Spec("it", "d"), run)])
    return BlockingHost([module], store=MemoryStore())


@given(st.binary(max_size=50), st.binary(max_size=50), statuses, budgets, st.integers(1, 50))
def test_transparent(stdout, stderr, code, budget, chunk):
    with writing(stdout, stderr, code, chunk) as host:
        result = host.run(["it"], budget=budget)
        assert (to_bytes(result.stdout), to_bytes(result.stderr), result.exit_code) == (stdout, stderr, code)
        assert not result.references and not host.store.records(USER)


@given(streams, streams, statuses, budgets, st.integers(1, 5000), views)
def test_bounded_and_lossless(stdout, stderr, code, budget, chunk, view):
    with writing(stdout, stderr, code, chunk, view) as host:
        result = host.run(["it"], budget=budget)
        assert result.exit_code == code
        assert budget.meter(result.stdout) + budget.meter(result.stderr) <= budget.tokens
        assert len(to_bytes(result.stdout + result.stderr)) <= budget.bytes
        assert bool(result.references) != budget.fits(to_text(stdout), to_text(stderr))
        for reference in result.references:
            record = host.store.open(USER, reference.id)
            assert (record.stdout.read(), record.stderr.read()) == (stdout, stderr)
            assert reference.id in result.stderr.splitlines()[-1]


@given(streams, streams, st.integers(300, 3000))
def test_bounded_as_a_whole_json_document(stdout, stderr, tokens):
    with writing(stdout, stderr, 1) as host:
        document = to_json(host.run(["it"], budget=Budget(tokens).on(Channel(AS_JSON)))).decode()
    assert Budget(tokens).fits(document) and json.loads(document)["exitCode"] == 1


@given(streams, statuses, sizes, st.integers(1, 5000))
def test_neither_chunks_nor_the_route_change_the_excerpt(data, code, budget, chunk):
    plain = BlockingHost([module_of(lambda request: Output(data, exit_code=code))], store=MemoryStore())
    texts = set()
    for host in (writing(data, b"", code, chunk), plain):
        with host:
            result = host.run(["it"], budget=budget)
        texts.add(REFERENCE.sub("", result.stdout + result.stderr))
    assert len(texts) == 1


WORDS = st.sampled_from(["", "ok", "error: x", "  at f (a.js:1)", "warning", "編譯", "z" * 700, "ab " * 300])


@given(st.lists(st.tuples(WORDS, st.integers(1, 60)), min_size=1, max_size=30), statuses, sizes, views)
def test_faithful(runs, code, budget, view):
    lines = [word for word, count in runs for _ in range(count)]
    with writing("".join(f"{line}\n" for line in lines).encode(), b"", code, view=view) as host:
        result = host.run(["it"], budget=budget)
    number, shown = 1, []
    for line in result.stdout.split("\n")[:-1]:
        if gap := GAP.fullmatch(line):
            assert int(gap[1]) == number
            number = int(gap[2] or gap[1]) + 1
            continue
        if count := re.fullmatch(r"\[\.\.\. (\d+) like this\]", line):
            assert int(count[1]) in map(lines.count, lines[: number - 1])
            continue
        parts = re.split(r"\[\.\.\. (\d+) bytes omitted \.\.\.\]", line)
        pattern = b"".join(b".{%d}" % int(p) if i % 2 else re.escape(p.encode()) for i, p in enumerate(parts))
        assert re.fullmatch(pattern, lines[number - 1].encode())
        shown.append(number)
        number += 1
    assert number == len(lines) + 1
    for reference in result.references:
        assert [n for first, last in reference.stdout_shown for n in range(first, last + 1)] == shown


@pytest.mark.slow
@given(streams.map(lambda data: data + b"x\n" * 300), st.integers(100, 1500), st.booleans())
def test_progress(data, tokens, by_bytes):
    with writing(data, b"", 1) as host:
        name = host.run(["it"], budget=Budget(100)).references[0].id
        argv = ["read", name, "--max-tokens", str(tokens), *(["--bytes", "0-"] if by_bytes else [])]
        read = pages(host, argv)
        assert "".join(page.stdout for page in read) == escape_controls(to_text(data))
        assert all(page.stdout and Budget(tokens).fits(page.stdout, page.stderr) for page in read)
        assert host.run(argv) == read[0] and len(host.store.records(USER)) == 1
