"""The page builder, views, and the line filter on every route to the reader."""

import re
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.catalog import STORE, Definition, Module, Spec
from offcut.commands import builtin_modules
from offcut.delivery import (
    Budget,
    Channel,
    DefaultExcerpter,
    FileStore,
    MemoryStore,
    OmittedOutput,
    Output,
    Page,
    PreparedDelivery,
    Progress,
    RecoveryOutput,
    Remark,
    check_plan,
)
from offcut.delivery._publication import publish
from offcut.delivery._values.channel import AS_TOOL_RESULT
from offcut.delivery._values.follow_up import Speller
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support.common import REFERENCE, module_of, needs, numbers, pages

SECRET = "sk-QQQQQQQQZZZZZZZZ"
MARK = "[a made-up key, hidden from the reader]"


def hide(line):
    return [(*match.span(), MARK) for match in re.finditer(SECRET, line)]


def assert_hidden(text):
    assert "QQ" not in text and "ZZ" not in text, text


def two_sections(budget):
    page = Page(budget)
    rest = Remark("9000 rows; all", "read {}", OmittedOutput(numbers(9000)), label="all")
    marker = Remark("more rows", "read {} -n", OmittedOutput("rest\n"))
    room = page.reserve(rest) - page.cost_of_marker(marker)
    page.write(page.beginning(numbers(9000), room))
    page.point(marker)
    page.remark(rest)
    return page.output(3)


@given(
    st.integers(100, 3000),
    st.sampled_from([Channel(), Channel(AS_TOOL_RESULT), Channel(speller=Speller("/a/long/way" * 9))]),
)
def test_a_page_keeps_the_laws(tokens, channel):
    budget = Budget(tokens + (100 if len(channel.speller.program) > 20 else 0)).on(channel)
    prepared = check_plan(two_sections(budget).delivery, budget)
    assert [slot.payload.stdout for slot in prepared.recovery] == ["rest\n", numbers(9000)]
    assert prepared.referenced.exit_code == 3 and prepared.unreferenced.stdout.endswith("[... more rows]\n")


@pytest.mark.parametrize("line_filter", [None, hide])
def test_a_page_without_references_that_is_too_long_is_excerpted(line_filter):
    def run(request):
        page = Page(request.budget)
        page.write(numbers(9000))
        return page.output()

    with BlockingHost([module_of(run)], line_filter=line_filter) as host:
        assert host.run(["read", host.run(["it"]).references[0].id, "--lines", "77"]).stdout == "77\n"


def test_a_view_is_chosen_by_the_command_and_others_stay_built_in():
    class Sevens:
        def suits(self, sheet, transcript):
            return sheet.command.startswith("seq")

        def show(self, sheet, transcript, share):
            sheet.take_run(transcript, (index for index, line in enumerate(transcript.lines) if "777" in line), share)

    with BlockingHost(excerpter=DefaultExcerpter([Sevens()])) as host:
        assert host.run(["run", "--", "seq", "9000"]).stdout.startswith("[... lines 1-776 omitted]\n777\n")
        assert host.run(["run", "-c", " seq 9000"]).stdout.startswith("1\n2\n")


LINES = st.builds(
    lambda before, after: f"{'x' * before} {SECRET} {'y' * after}\n", st.integers(0, 900), st.integers(0, 900)
)


@pytest.mark.slow
@given(
    st.lists(LINES | st.sampled_from(["error: boom\n", "fine\n" * 30]), min_size=1, max_size=8), st.integers(120, 900)
)
def test_the_filter_holds_wherever_a_line_is_cut_and_is_paid_for(lines, tokens):
    text, budget = "".join(lines), Budget(tokens)
    Path("file").write_text(text)
    with BlockingHost(store=MemoryStore(), line_filter=hide) as host:
        name = REFERENCE.findall(host.fit(text + numbers(200), Budget(100)))[0]
        other = REFERENCE.findall(host.fit(numbers(200), Budget(100)))[0]
        calls = [["fit", "file"], ["fit", "--tail", "file"], ["cat", "-n", "file", "file"], ["diff", name, other]]
        results = [host.run(argv, budget=budget) for argv in calls]
        assert {result.exit_code for result in results} == {0}
        for flags in ([], ["-n"], ["--grep", "sk-"], ["--bytes", f"{max(0, text.find(SECRET)) + 5}-"]):
            read = pages(host, ["read", name, *flags], budget=budget)
            assert not any(page.references for page in read)
            results += read
        assert host.store.open(Retained.user(), name).stdout.read().decode() == text + numbers(200)
    for result in results:
        assert_hidden(result.stdout + result.stderr)
        assert budget.fits(result.stdout, result.stderr)


@needs("git")
@pytest.mark.parametrize("count", [1, 900])
def test_the_filter_is_on_every_route(count):
    script = f"sleep 0.1; yes {SECRET} | head -{count} | tee {SECRET}.txt"
    with BlockingHost(line_filter=hide) as host:
        ran = host.run(["run", "--track", "-c", script])
        change = ran.references[-1].id
        session = host.run(["session", "start", "-c", f"yes {SECRET} | head -{count}"]).stdout.strip()
        calls = [["changes", "show", change], ["read", change], ["changes"], ["list"], ["session", "wait", session]]
        calls += [["cat", f"{SECRET}.txt"], ["changes", "revert", change]]
        texts = [host.run(argv).as_text() for argv in calls]
        texts += [
            ran.stdout,
            host.fit(f"{SECRET}\n" * count),
            host.call_tool("run", {"shell": f"echo {SECRET} >&2"}).text,
        ]
    for text in texts:
        assert_hidden(text)
        assert MARK[:20] in text


def test_the_filter_is_applied_once():
    with BlockingHost(line_filter=lambda line: [(0, 1, "7+")] if line.startswith("7") else []) as host:
        name = host.run(["run", "--", "seq", "9000"]).references[0].id
        Path("file").write_text("7\n")
        for argv in (["run", "--", "echo", "7"], ["read", name, "--lines", "7"], ["cat", "file"]):
            assert host.run(argv).stdout == "7+\n"


def test_the_filter_is_on_live_output_and_off_for_raw():
    budget, written = Budget().on(Channel(line_filter=hide)), []
    progress = Progress.live(lambda data, stream: written.append(data.decode()), budget, time.monotonic() - 10)
    with MemoryStore().capture(Retained.user(), budget, progress=progress) as capture:
        for chunk in (f"a {SECRET}\nb {SECRET[:12]}", f"{SECRET[12:]}\n"):
            capture.write(chunk)
        shown = publish(capture.output(), MemoryStore(), Retained.user(), progress.remaining(budget))
    assert written == [f"a {MARK}\n", f"b {MARK}\n"] and not shown.stdout
    assert_hidden("".join(written))
    raw = Budget().on(Channel(raw=True, line_filter=hide))
    assert publish(Output(SECRET), MemoryStore(), Retained.user(), raw).stdout == SECRET


class OwnPlan:
    def reference_count(self):
        return 1

    def prepare(self, references):
        body = f"{SECRET}\n" * 12
        return PreparedDelivery(Output(body, references[0]), Output(body), [RecoveryOutput(0, OmittedOutput("rest"))])


@pytest.mark.parametrize("root", ["store", "/dev/null/store"])
def test_a_plan_of_a_modules_own_making_is_filtered_and_stays_within_budget(root):
    def grow(line):
        return [(start, end, text * 5) for start, end, text in hide(line)]

    module = module_of(lambda request: Output(delivery=OwnPlan()))
    with BlockingHost([module], store=FileStore(root), line_filter=grow) as host:
        result = host.run(["it"], budget=Budget(300))
    assert_hidden(result.stdout)
    assert MARK in result.stdout and Budget(300).fits(result.stdout, result.stderr)
    assert len(result.references) == (2 if root == "store" else 0)


@pytest.mark.parametrize("root", ["store", "/dev/null/store"])
def test_a_markers_text_is_filtered_whether_or_not_storing_works(root):
    def run(request):
        page = Page(request.budget)
        page.write("first row\n")
        page.point(Remark(f"rows of {SECRET} omitted", "read {}", OmittedOutput("rest")))
        return page.output()

    with BlockingHost([module_of(run)], store=FileStore(root), line_filter=hide) as host:
        result = host.run(["it"], budget=Budget(300))
    assert_hidden(result.stdout + result.stderr)
    assert f"[... rows of {MARK} omitted" in result.stdout
    assert len(result.references) == (1 if root == "store" else 0)


def test_a_filter_that_fails_lets_nothing_through():
    def broken(line):
        raise ValueError(line)

    capturing = Definition(Spec("it", "d"), lambda store, request: Output(SECRET))
    modules = [
        Module("m", service=lambda store: store, requires=[STORE], commands=[capturing]),
        *builtin_modules("run"),
    ]
    with BlockingHost(modules, line_filter=broken) as host:
        for result in (host.run(["it"]), host.run(["run", "-c", f"yes {SECRET} | head -9000"])):
            assert_hidden(result.stdout + result.stderr)
            assert result.exit_code == 1 and "line filter failed" in result.stderr
