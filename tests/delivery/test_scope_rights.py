"""Children and forks: who may read and delete what, checked against a model on each kind of store."""

import itertools
import os
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from offcut.delivery import Budget, FileStore, MemoryStore, Output
from offcut.delivery._publication import publish
from offcut.delivery._values.output import BadReference
from offcut.host import BlockingHost
from offcut.scopes import BadToken, Retained, UsageError
from support.common import STRESS, numbers, offcut

KEY = b"made-up key"
# Texts that could be taken for descent, for each other, or for the user's scope.
IDS = ["a", "A", "b", "a,b", "a%2Cb", "~b", "a,~b", "ann@example.com", "../..", "a=1", "é\t\n", "x" * 200, "x" * 201]
ids = st.sampled_from(IDS)


class Agent:
    """The model. It knows nothing of names or times: a fork simply remembers a set."""

    def __init__(self, scope, parent=None, inherited=frozenset()):
        self.scope, self.parent, self.inherited = scope, parent, inherited
        self.own, self.children = set(), {}

    def deletable(self):
        return self.own.union(*(child.deletable() for child in self.children.values()))

    def from_above(self):
        return self.inherited | (self.parent.own | self.parent.from_above() if self.parent else set())

    def readable(self):
        return self.deletable() | self.from_above()


class User(Agent):
    def __init__(self, everything):
        super().__init__(Retained.user())
        self.everything = everything

    def deletable(self):
        return set(self.everything)


class Rights(RuleBasedStateMachine):
    agents = Bundle("agents")
    names = Bundle("names")

    def __init__(self, workers_in):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.workers = workers_in(self.folder.name)
        self.texts, self.forgotten, self.numbers = {}, set(), itertools.count()
        self.roots = {}

    def teardown(self):
        self.folder.cleanup()

    def on(self, worker, agent):
        """A scope reaches a worker as a token."""
        return self.workers[worker % len(self.workers)], Retained.from_token(agent.scope.token(KEY, 60), KEY)

    @initialize(target=agents)
    def the_user(self):
        return User(self.texts)

    @rule(target=agents, id_=ids)
    def conversation(self, id_):
        return self.roots.setdefault(id_, Agent(Retained(id_)))

    @rule(target=agents, parent=agents, id_=ids)
    def child(self, parent, id_):
        return parent.children.setdefault(id_, Agent(parent.scope.child(id_), parent))

    @rule(target=agents, origin=agents, id_=ids)
    def fork(self, origin, id_):
        return Agent(origin.scope.fork(f"{id_}{next(self.numbers)}"), inherited=frozenset(origin.readable()))

    @rule(target=names, writers=st.lists(agents, min_size=1, max_size=3), worker=st.integers(0, 2))
    def write(self, writers, worker):
        for agent in writers:
            text = numbers(300 + next(self.numbers))
            name = publish(Output(text), *self.on(worker, agent), Budget(100)).references[0].id
            self.texts[name] = text
            agent.own.add(name)
        return name

    @rule(agent=agents, worker=st.integers(0, 2))
    def list_and_read(self, agent, worker):
        store, scope = self.on(worker, agent)
        readable = agent.readable() - self.forgotten
        assert [record.reference for record in store.records(scope)] == [
            n for n in reversed(self.texts) if n in readable
        ]
        for name, text in self.texts.items():
            wanted = text if name in readable else "forgotten" if name in self.forgotten else "foreign"
            assert outcome(lambda name=name: store.open(scope, name).stdout.read().decode()) == wanted

    @rule(agent=agents, name=names, worker=st.integers(0, 2))
    def forget(self, agent, name, worker):
        store, scope = self.on(worker, agent)
        wanted = "forgotten" if name in self.forgotten else 1 if name in agent.deletable() else "foreign"
        assert outcome(lambda: store.forget(scope, name)) == wanted
        self.forgotten |= {name} & agent.deletable()

    @rule(agent=agents, worker=st.integers(0, 2))
    def forget_all(self, agent, worker):
        store, scope = self.on(worker, agent)
        assert store.forget(scope, every_worker=True) == len(agent.deletable() - self.forgotten)
        self.forgotten |= agent.deletable()


def outcome(action):
    try:
        return action()
    except BadReference as error:
        return error.reason


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["memory", "files", "archive"])
def test_every_store_agrees_with_the_model(kind, request):
    url = request.getfixturevalue("archive_url") if kind == "archive" else ""

    def workers_in(folder):
        if kind != "archive":
            return [MemoryStore()] if kind == "memory" else [FileStore(folder), FileStore(folder)]
        shared = f"{url}/{os.path.basename(folder)}"
        return [
            FileStore(f"{folder}/a", archive=shared),
            FileStore(f"{folder}/b", archive=shared),
            MemoryStore(archive=shared),
        ]

    examples = (20 if kind == "archive" else 50) * (10 if STRESS else 1)
    run_state_machine_as_test(
        lambda: Rights(workers_in), settings=settings(max_examples=examples, stateful_step_count=40)
    )


@given(st.text(st.characters(), min_size=1, max_size=300), st.text(st.characters(), min_size=1, max_size=3))
def test_any_text_names_a_scope_of_its_own(text, more):
    scope, other = Retained(text), Retained(text + more)
    assert scope == Retained(text) == Retained.from_token(scope.token(KEY, 60), KEY)
    assert not scope.sees(other.name) and not other.sees(scope.name) and scope.name.isascii() and len(scope.name) <= 128


def test_usual_ids_are_kept_as_they_are_and_no_id_stands_for_a_descendant():
    assert [Retained(id_).name for id_ in ("run-7.a:b_c", "ann+x@example.com")] == ["run-7.a:b_c", "ann+x@example.com"]
    for parent in (Retained("chat"), Retained.user()):
        for descendant in (parent.child("sub"), parent.fork("retry")):
            assert not Retained(descendant.name).sees(descendant.name) and not Retained(descendant.name).sees(
                parent.name, 0
            )
    with pytest.raises(UsageError, match="empty"):
        Retained("")


def test_nesting_has_a_limit_that_the_archives_keys_can_hold(archive_url):
    scope = Retained("x" * 500)
    for depth in range(16):
        scope = scope.fork("é" * 500) if depth % 2 else scope.child("é" * 500)
    [stored] = publish(Output(numbers(900)), MemoryStore(archive=archive_url), scope, Budget(100)).references
    assert [record.reference for record in MemoryStore(archive=archive_url).records(scope)] == [stored.id]
    with pytest.raises(UsageError, match="at most 16"):
        scope.child("more")


def test_the_moment_of_a_fork_cannot_be_altered_in_its_token():
    token = Retained("chat").fork("retry", at=1000).token(KEY, 60)
    assert Retained.from_token(token, KEY) == Retained("chat").fork("retry", at=1000) != Retained("chat").fork("retry")
    with pytest.raises(BadToken):
        Retained.from_token(token.replace("1000", "9000"), KEY)


@pytest.mark.parametrize("store_of", [MemoryStore, FileStore])
def test_a_fork_reads_nothing_of_a_capture_that_went_on(store_of):
    store, chat = store_of(), Retained("chat")
    broken_off, going_on = (store.capture(chat, Budget(100)) for _ in range(2))
    for capture in (broken_off, going_on):
        capture.write(numbers(900))
    broken_off.close()
    fork = chat.fork("retry")
    assert [record.reference for record in store.records(fork)] == [broken_off.name]
    publish(going_on.output(), store, chat, Budget(100))
    assert [record.reference for record in store.records(fork)] == [broken_off.name]


def test_a_child_reads_its_parents_session_but_does_not_control_it():
    chat = Retained("chat")
    with BlockingHost(scope=chat) as host:
        name = host.run(["session", "start", "-c", "echo ready; sleep 60"]).stdout.strip()
        try:
            host.run(["session", "wait", name, "--for", "ready"])
            assert "ready" in host.run(["read", name], scope=chat.child("sub")).stdout
            for scope in (chat.child("sub"), chat.fork("retry")):
                assert host.run(["session", "stop", name], scope=scope).exit_code == 1
            assert "may read it, but not delete it" in host.run(["forget", name], scope=chat.child("sub")).stderr
            assert "running" in host.run(["session", "list"]).stdout
        finally:
            host.run(["session", "stop", name])


def test_a_host_that_names_no_scope_reaches_only_the_references_that_it_is_given():
    with BlockingHost() as first, BlockingHost() as second:
        name = first.run(["run", "--", "seq", "9000"]).references[0].id
        assert name in first.run(["list"]).stdout and name in first.run(["read", "last"]).stderr
        assert name not in second.run(["list", "--all"]).stdout and second.run(["read", "last"]).exit_code == 1
        assert second.run(["forget", "--all"]).stdout == "deleted 0 records\n"
        assert second.run(["read", name, "--lines", "77"]).stdout == "77\n"
    assert name.encode() in offcut("list").stdout
