import errno
import itertools
import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest

from offcut._base.errors import Cancelled
from offcut.catalog import STORE, Contribution, Definition, Module, Spec
from offcut.delivery import (
    Budget,
    FileStore,
    OmittedOutput,
    Output,
    PreparedDelivery,
    RecoveryOutput,
    Result,
    check_plan,
)
from offcut.delivery._pages.checks import BrokenPlan
from offcut.delivery._values.output import to_json
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support.common import REFERENCE, module_of, next_command, numbers, pages

USER = Retained.user()


class Plan(NamedTuple):
    recovery: tuple
    count: int = 2
    referenced: Output | None = None
    body: str = "body\n"

    def reference_count(self):
        return self.count

    def prepare(self, references):
        shown = self.referenced or Output(self.body, " ".join(references) + "\n")
        return PreparedDelivery(shown, Output(self.body), self.recovery)


class MutationPlan(Plan):
    def recovery_failed(self, error):
        return Output(numbers(9000), f"{error}\n")


def slot(index, text="x"):
    return RecoveryOutput(index, OmittedOutput(text))


TWO_SLOTS = (slot(1, "second\n"), slot(0, "first\n"))


def run_once(output, store=None, budget=None):
    with BlockingHost([module_of(lambda request: output)], store=store) as host:
        return host.run(["it"], budget=budget)


@pytest.fixture
def unwritable():
    Path("file").touch()
    return FileStore("file/store")


def test_each_slot_is_read_under_its_own_reference():
    with BlockingHost([module_of(lambda request: Output(delivery=Plan(TWO_SLOTS)))]) as host:
        first, second = (reference.id for reference in host.run(["it"]).references)
        assert second == f"{first}.1"
        assert [host.run(["read", name]).stdout for name in (first, second)] == ["first\n", "second\n"]
        assert "the last slot" in host.run(["read", f"{first}.2"]).stderr


@pytest.mark.parametrize(
    ("plan", "fault"),
    [
        (Plan((slot(0), slot(2))), "out of range"),
        (Plan((slot(0), slot(-1))), "out of range"),
        (Plan((slot(0), slot(0))), "filled twice"),
        (Plan((slot(0),)), "not filled"),
        (Plan((), count=-1), "asks for -1 slots"),
        (Plan((slot(0), RecoveryOutput(1))), "neither"),
        (Plan((slot(0), RecoveryOutput(1, exit_code=1, change_selection="s"))), "beside its selection"),
        (Plan(TWO_SLOTS, referenced=Output(delivery=Plan(()))), "nested plan"),
        (Plan(TWO_SLOTS, referenced=Output(omitted_output=OmittedOutput("x"))), "omission"),
        (Plan(TWO_SLOTS, body=numbers(9000)), "over the budget"),
    ],
)
def test_a_broken_promise_names_the_module_and_stores_nothing(plan, fault):
    result = run_once(Output(delivery=plan))
    assert result.exit_code == 1 and "'it-module'" in result.stderr and fault in result.stderr
    assert not result.references and not FileStore().records(USER)
    with pytest.raises(BrokenPlan, match=fault):
        check_plan(plan, Budget())


def test_the_test_helper_also_catches_what_the_host_cannot_afford_to():
    class Changing(Plan):
        calls = itertools.count()

        def prepare(self, references):
            return Plan(self.recovery, body=f"{next(self.calls)}\n").prepare(references)

    assert check_plan(Plan(TWO_SLOTS), Budget()).unreferenced.stdout == "body\n"
    for plan, fault in [
        (Changing(TWO_SLOTS), "changes it"),
        (Plan(TWO_SLOTS, referenced=Output("body\n")), "never shows"),
        (Plan(TWO_SLOTS, body="x" * 69 + "\n"), "no room for the failure line"),
    ]:
        with pytest.raises(BrokenPlan, match=fault):
            check_plan(plan, Budget(100, meter=len))


def test_an_output_cannot_hold_both_an_omission_and_a_plan():
    with pytest.raises(ValueError, match="at most one"):
        Output(omitted_output=OmittedOutput(), delivery=Plan(()))


@pytest.mark.parametrize(
    "output",
    [
        Output(numbers(9000)),
        Output("body\n", omitted_output=OmittedOutput("rest")),
        Output(delivery=Plan(TWO_SLOTS)),
        Output(delivery=Plan(TWO_SLOTS, body=Budget(200).prefix("x " * 200, 165))),
    ],
)
def test_when_storing_fails_the_body_arrives_with_the_cause_and_no_reference(output, unwritable):
    result = run_once(output, unwritable, Budget(200))
    assert result.exit_code == 1 and result.stdout and "Not a directory" in result.stderr.splitlines()[-1]
    assert not REFERENCE.search(result.stdout + result.stderr)
    assert Budget(200).fits(result.stdout, result.stderr)


def test_a_mutation_keeps_its_status_and_whole_report_when_storing_fails(unwritable):
    result = run_once(Output(delivery=MutationPlan(TWO_SLOTS)), unwritable)
    assert (result.exit_code, result.stdout) == (0, numbers(9000))


def test_cancellation_comes_before_recovery(unwritable):
    def run(request):
        class Cancelling(MutationPlan):
            def prepare(self, references):
                request.cancellation.cancel()
                return super().prepare(references)

        return Output(delivery=Cancelling(TWO_SLOTS))

    with BlockingHost([module_of(run)], store=unwritable) as host, pytest.raises(Cancelled):
        host.run(["it"])


def test_a_failure_at_any_step_leaves_no_dead_reference_and_runs_nothing_twice(monkeypatch):
    calls = []

    def run(store, request):
        calls.append(1)
        captures = [store.capture(request.scope, request.budget) for _ in range(2)]
        for capture in captures:
            capture.write(numbers(9000))
        slots = (*map(RecoveryOutput, (0, 1), captures), slot(2, numbers(9000)))
        return Output(delivery=Plan(slots, count=3))

    def failing(real):
        def call(*args, **keywords):
            if next(steps) == fatal_step:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*args, **keywords)

        return call

    module = Module("m", service=lambda store: store, requires=[STORE], commands=[Definition(Spec("it", "d"), run)])
    failures = 0
    for fatal_step in itertools.count():
        steps, store = itertools.count(), FileStore(f"store{fatal_step}")
        with BlockingHost([module], store=store) as host, monkeypatch.context() as patch:
            for name in ("mkdir", "open", "write", "rename", "truncate"):
                patch.setattr(os, name, failing(getattr(os, name)))
            result = host.run(["it"])
        names = REFERENCE.findall(result.stderr)
        assert result.stdout == "body\n" and len(calls) == fatal_step + 1
        assert [store.open(USER, name).stdout.read().decode() for name in names] == [numbers(9000)] * len(names)
        if not names:
            failures += 1
            assert "No space left" in result.stderr and result.exit_code == 1
            assert not [record for record in store.records(USER) if record.state != "interrupted"]
        if next(steps) <= fatal_step:
            break
    assert len(names) == 3 and failures > 20


def test_an_omission_is_kept_exactly_with_its_source_rows_and_page_size():
    omitted = OmittedOutput(numbers(900, 41), "note\n", stdout_kind="rows", source_row=41, max_tokens=150)
    with BlockingHost([module_of(lambda request: Output(numbers(40), exit_code=3, omitted_output=omitted))]) as host:
        result = host.run(["it"])
        name = result.references[0].id
        assert (result.stdout, result.exit_code) == (numbers(40), 3)
        read = pages(host, next_command(result.stderr))
        assert "".join(page.stdout for page in read) == omitted.stdout and "lines 41-" in read[0].stderr
        assert all(Budget(150).fits(page.stdout, page.stderr) for page in [*read, host.run(["read", name])])
        assert host.run(["read", name, "--lines", "500"]).stdout == "500\n"
        assert host.run(["read", name, "--grep", "^77$"]).stdout == "77:77\n"
        assert host.run(["read", name, "--stderr"]).stdout == "note\n"


def test_an_oversized_body_with_an_omission_keeps_both():
    result = run_once(Output(numbers(9000), omitted_output=OmittedOutput("rest")))
    stored = [FileStore().open(USER, reference.id).stdout.read().decode() for reference in result.references]
    assert stored == ["rest", numbers(9000)]


@pytest.mark.parametrize("indent", [None, 1])
def test_json_pages_are_cut_between_values(indent):
    rows = [{"id": n, "text": 'a, "b" ]} [', "tags": [n, n]} for n in range(200)]
    omitted = OmittedOutput(json.dumps(rows, indent=indent), stdout_kind="json", max_tokens=300)
    with BlockingHost([module_of(lambda request: Output(omitted_output=omitted))]) as host:
        read = pages(host, ["read", host.run(["it"]).references[0].id])
    assert len(read) > 5 and "".join(page.stdout for page in read) == omitted.stdout
    assert [row for page in read for row in json.loads("[" + page.stdout.strip("[], \n") + "]")] == rows


def test_a_selection_is_rendered_by_its_module_on_each_read():
    plan = Plan((RecoveryOutput(0, change_selection="9000"),), count=1)
    module = Module(
        "maker",
        service=lambda: numbers,
        commands=[Contribution(Spec("it", "d"), lambda request: Output(delivery=plan))],
        resolve_selection=lambda render, selection: render(int(selection)),
    )
    with BlockingHost([module]) as host:
        name = host.run(["it"]).references[0].id
        assert "".join(page.stdout for page in pages(host, ["read", name])) == numbers(9000)
    with BlockingHost([]) as host:
        assert "only module 'maker'" in host.run(["read", name]).stderr


def test_json_names():
    document = {"stdout": "a\\x00\\xff", "stderr": "", "exitCode": 0, "references": []}
    assert json.loads(to_json(Result("a\0\udcff"))) == document
    assert json.loads(to_json(Result(failure_class="timeout")))["failureClass"] == "timeout"


def test_a_results_text_gives_its_status_once_whatever_the_output_says():
    def text_of(output):
        with BlockingHost([module_of(lambda request: output)]) as host:
            return host.run(["it"]).as_text()

    assert text_of(Output(numbers(9000), exit_code=3)).count("exit 3") == 1
    quoting = Output("its child said: exit 3; gave up\n", exit_code=3)
    plan = Plan((slot(0),), count=1, referenced=quoting)
    assert text_of(Output(delivery=plan)) == text_of(quoting) == f"{quoting.stdout}[exit 3]\n"
