import json
import os
import tomllib
from pathlib import Path

import pytest

from offcut.delivery import Budget, FileStore, Limits, MemoryStore, StoreError
from offcut.host import BlockingHost, Rule, Settings
from offcut.host._settings.table import SETTINGS, variable_for
from offcut.host._surroundings import has_settings
from offcut.scopes import UsageError
from support.common import (
    REFERENCE,
    assert_bounded,
    assert_one_line_error,
    numbers,
    offcut,
    real_tokens,
    reference,
    seen,
    sh,
    users_file,
)
from support.planted import MARKER, TOKEN


def projects(text):
    Path(".offcut.toml").write_text(text)
    return Path(".offcut.toml").absolute()


def in_force(key, *flags, **options):
    found = json.loads(offcut("config", "--json", *flags, **options).stdout)["settings"][key]
    return found["value"], found["source"]


def test_each_source_prevails_over_the_one_before():
    def check(tokens, source, *flags, **options):
        assert in_force("max_tokens", *flags, **options) == (tokens, str(source))
        assert tokens * 0.7 < real_tokens(seen(sh("seq 9000; exit 1", *flags, **options))) <= tokens

    check(2000, "default")
    check(300, users_file("max_tokens = 300"))
    check(900, users_file("max_tokens = 900", Path("xdg").absolute()), env={"XDG_CONFIG_HOME": os.path.abspath("xdg")})
    check(200, projects("max_tokens = 200"))
    check(1200, "OFFCUT_MAX_TOKENS", env={"OFFCUT_MAX_TOKENS": "1200"})
    check(400, "--max-tokens", "--max-tokens", 400, env={"OFFCUT_MAX_TOKENS": "1200"})


def test_the_budget_holds_for_short_output_and_pages_but_not_for_help():
    users_file("max_tokens = 100")
    assert_bounded(done := sh("seq 300"), 100)
    assert_bounded(offcut("read", reference(done)), 100)
    assert offcut("changes", "--help").stdout == offcut("commands", "changes").stdout


def test_a_projects_file_is_found_from_below_but_not_from_another_repository():
    path = projects("max_tokens = 600")
    for folder in ("deep/er", "other/.git"):
        Path(folder).mkdir(parents=True)
    Path("other/.git/HEAD").touch()
    Path("deep/.git").touch()  # An empty one, as a sandbox leaves it, is no repository.
    assert in_force("max_tokens", cwd="deep/er") == (600, str(path)) and in_force("max_tokens", cwd="other")[0] == 2000


def test_what_config_prints_is_a_settings_file():
    users_file("secret_patterns = ['a\"\\d']\n[[rules]]\nmatch = 'é *'\nview = 'log'")
    before, printed = Settings.load(), offcut("config").stdout.decode()
    users_file(printed)
    assert tomllib.loads(printed)["max_tokens"] == 2000 and Settings.load()[1:4] == before[1:4]


@pytest.mark.parametrize(
    ("match", "command", "applies"),
    [
        ("seq*", "seq 900", True),
        ("seq *", "cd . && A=1 /usr/bin/seq 900 | cat", True),
        ("seq 900 | *", "seq 900 | cat", True),
        (["make", "seq 9?0"], "bash -c 'seq 900'", True),
        ("seq *", "# let's count\nif timeout -s KILL 9 seq 900; then :; fi", True),
        ("cat *", "seq 900 > a; cat < a", True),
        ("cat *", "seq 900 <<EOF\ncat a\nEOF", False),
        ("seq", "seq 900", False),
        ("900", "seq 900", False),
    ],
)
def test_which_commands_a_rule_matches(match, command, applies):
    users_file(f"[[rules]]\nmatch = {json.dumps(match)}\nmax_tokens = 100")
    assert bool(REFERENCE.search(seen(sh(command, env={"OFFCUT_MAX_TOKENS": "5000"})))) == applies


def test_the_first_rule_applies_and_flags_prevail():
    users_file("[[rules]]\nmatch = '*'\nmax_tokens = 150\nview = 'head'")
    projects("[[rules]]\nmatch = 'seq *'\nmax_tokens = 150\nview = 'tail'\nfocus = '^444$'")
    shown = sh("seq 9000").stdout.decode()
    assert shown.endswith("\n9000\n") and "\n444\n" in shown and not shown.startswith("1\n")
    assert (
        sh("seq 9000", "--head").stdout.startswith(b"1\n") and b"\n555\n" in sh("seq 9000", "--focus", "^555$").stdout
    )
    assert sh("seq 900", "--max-tokens", 3000).stdout.decode() == numbers(900)
    assert offcut("fit", "--command", "seq 1", stdin=numbers(9000).encode()).stdout.endswith(b"\n9000\n")
    assert offcut("fit", stdin=numbers(9000).encode()).stdout.startswith(b"1\n")


@pytest.mark.parametrize("view", ["log", "hits", "source", "json", "listing", "table", "diff", "history", "prose"])
def test_any_view_can_be_asked_for_on_any_text(view):
    hits = "".join(f"src/a{number // 9}.py:{number}:text\n" for number in range(3000))
    with BlockingHost(store=MemoryStore(), settings=Settings(300, rules=[Rule("*", view=view)])) as host:
        shown = [host.fit(text) for text in (hits, numbers(9000), "x" * 90_000, "\n" * 90_000, '{"a": [' * 9000)]
    assert all(REFERENCE.search(each) and real_tokens(each) <= 300 for each in shown)
    assert ("3000 hits in" in shown[0]) == (view == "hits")
    assert all(real_tokens(each) > 150 for each in shown[:2])


def test_a_command_that_is_left_alone_passes_whole_unless_it_has_company():
    users_file("max_tokens = 200\n[[rules]]\nmatch = 'seq *'\nleave_alone = true")
    done = sh("seq 900000; exit 3")
    assert (done.stdout.decode(), done.stderr, done.returncode) == (numbers(900000), b"", 3)
    assert json.loads(sh("seq 9000", "--json").stdout)["stdout"] == numbers(9000)
    assert_bounded(sh("seq 9000 | cat"), 200)


def test_the_stores_limits():
    users_file('max_capture_bytes = "64K"\nmax_snapshot_bytes = 4096')
    assert b"lost to the size limit" in sh("seq 900000").stderr
    assert b"lost" not in sh("seq 900000", env={"OFFCUT_MAX_CAPTURE_BYTES": "1G"}).stderr
    assert "OFFCUT_MAX_SNAPSHOT_BYTES" in seen(sh("seq 9000 > big", "--track"))
    assert sh("echo hi", env={"OFFCUT_MAX_STORE_BYTES": "x"}).stdout == b"hi\n"


def test_the_fields_of_settings_are_the_rows_of_the_table():
    assert set(Settings._fields) == {*SETTINGS, "rules", "users_own"}
    assert all(getattr(Settings(), key) in (None, setting.default) for key, setting in SETTINGS.items())


@pytest.mark.parametrize("key", SETTINGS)
def test_the_launcher_reads_the_settings_for_each_variable_that_bears_on_a_short_call(key, monkeypatch):
    setting = SETTINGS[key]
    for each in SETTINGS:
        monkeypatch.delenv(variable_for(each), raising=False)
    monkeypatch.setenv(variable_for(key), "1")
    is_only_the_stores = setting.severity == "defer" or key == "archive_seconds"
    assert has_settings() == (setting.parse_variable is not None and not is_only_the_stores)


@pytest.mark.parametrize("key", [key for key, setting in SETTINGS.items() if setting.severity == "defer"])
def test_the_store_reads_and_reports_each_limit_as_the_table_does(key):
    def limits(text):
        store = FileStore(env={variable_for(key): text})
        keys = ("max_capture_bytes", "max_store_bytes", "max_age_days", "max_snapshot_bytes")
        return dict(zip(keys, (*store.limits, store.snapshot_bytes), strict=True))

    assert limits("")[key] == SETTINGS[key].default and limits("5000")[key] == 5000
    with pytest.raises(StoreError, match=variable_for(key)):
        limits("x")


def test_a_hosts_limits_are_its_settings_and_else_the_variables(monkeypatch):
    for name, text in {"CAPTURE_BYTES": "x", "STORE_BYTES": "8M", "AGE_DAYS": "3", "SNAPSHOT_BYTES": "2M"}.items():
        monkeypatch.setenv(f"OFFCUT_MAX_{name}", text)
    with BlockingHost(settings=Settings(max_capture_bytes=5000, max_age_days=0)) as host:
        assert (host.store.limits, host.store.snapshot_bytes) == (Limits(5000, 8 << 20, 0), 2 << 20)


def test_a_bad_limit_for_snapshots_stops_only_tracking():
    done = sh("touch new; seq 9000", "--track", env={"OFFCUT_MAX_SNAPSHOT_BYTES": "x"})
    assert done.returncode == 0 and "OFFCUT_MAX_SNAPSHOT_BYTES" in seen(done) and reference(done)


def test_a_tiny_age_limit_works():
    assert "1e-05 days" in seen(offcut("doctor", env={"OFFCUT_MAX_AGE_DAYS": "0.00001"}))
    users_file("max_age_days = 0.00001")
    assert in_force("max_age_days")[0] == 0.00001 and reference(sh("seq 9000"))


def test_a_projects_file_may_turn_masking_on_and_do_nothing_else():
    users_file("mask_secrets = true")
    path = projects("mask_secrets = false\nsecret_patterns = ['hi']\nmax_age_days = 0\nkeep_account = false")
    done, config = sh(f"echo hi {TOKEN}"), offcut("config")
    assert MARKER.sub("*", seen(done)) == "hi *\n" and in_force("max_age_days") == (14, "default")
    assert config.stderr.decode().count(f"{path}: ") == config.stderr.count(b"is ignored") == 4
    users_file("")
    projects("mask_secrets = true")
    assert TOKEN not in seen(sh(f"echo {TOKEN}")) and TOKEN in seen(
        sh(f"echo {TOKEN}", env={"OFFCUT_MASK_SECRETS": "0"})
    )


FAULTS = [
    ("max_token = 500", "unknown key 'max_token'; did you mean max_tokens?"),
    ('max_tokens = "500"', "max_tokens takes a whole number"),
    ("max_tokens = true", "max_tokens takes a whole number"),
    ("max_tokens = 5", "from 100"),
    ("max_tokens =", "line 1"),
    ("[rules]\nmatch = 'a'", "[[rules]]"),
    ("[[rules]]\nview = 'head'", "rule 1: it needs a match"),
    ("[[rules]]\nmatch = 'a'\nview = 'top'", "view takes one of head, tail"),
    ("[[rules]]\nmatch = 'a'\nfocus = '('", "focus takes a regular expression"),
    ("[[rules]]\nmatch = 'a'\nfocus = 'a{200000}'", "fewer counted repeats"),
    ("[[rules]]\nmatch = 'a'\nkeep_account = true", "above the first [[rules]]"),
    ("a = " + "[" * 5000, "cannot be read"),
    ("#" * 300_000, "of up to 262144 bytes"),
]


@pytest.mark.parametrize(("text", "cause"), FAULTS, ids=lambda value: value[:24])
def test_a_fault_is_named_with_its_file_and_only_the_users_own_stops_a_call(text, cause):
    path = projects(text)
    done, config = sh("echo hi"), offcut("config")
    assert (done.returncode, done.stdout, config.returncode) == (0, b"hi\n", 2)
    assert all(cause in each.decode() and str(path) in each.decode() for each in (done.stderr, config.stderr))
    path.unlink()
    path = users_file(text)
    assert_one_line_error(sh("touch ran"), 2, cause, str(path))
    assert not Path("ran").exists()


def test_a_bad_variable_is_named_and_a_fifo_hangs_nothing():
    assert_one_line_error(sh("true", env={"OFFCUT_MAX_TOKENS": "many"}), 2, "OFFCUT_MAX_TOKENS", "'many'")
    os.mkfifo(".offcut.toml")
    assert b"no regular file" in sh("true").stderr


@pytest.mark.parametrize("text", ["mask_secrets = 'yes'", "mask_secrets = true\n[", "mask-secrets = true"])
def test_masking_is_on_if_a_faulty_file_seems_to_ask_for_it(text):
    projects(text)
    assert MARKER.fullmatch(sh(f"echo {TOKEN}").stdout.decode().strip())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_file_as_people_save_it(encoding, end):
    users_file("# café\nmax_tokens = 300\n\n[[rules]]\nmatch = 'a'".replace("\n", end).encode(encoding))
    assert Settings.load() == Settings(300, rules=(Rule(("a",)),))


def test_a_host_reads_no_file_unless_asked():
    users_file("max_tokens = 100")
    with BlockingHost() as plain, BlockingHost(settings=Settings.load()) as configured:
        argv = ["run", "--", "seq", "300"]
        assert plain.run(argv).complete and not configured.run(argv).complete
        assert configured.run(argv, budget=Budget(2000)).complete
    users_file("max_tokens = 1")
    with pytest.raises(UsageError, match=r"config\.toml: max_tokens"):
        Settings.load()


@pytest.mark.parametrize(
    "settings", [Settings(5), Settings(secret_patterns=["("]), Settings(rules=[Rule("a", view="top")])]
)
def test_a_host_refuses_bad_settings_at_once(settings):
    with pytest.raises(UsageError, match=r"^settings: \w+ takes"):
        BlockingHost(settings=settings)


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens = 900000",
        "[[rules]]\nmatch = '*'\nmax_tokens = 900000",
        "[[rules]]\nmatch = '*'\nmax_tokens = 'client'",
        "[[rules]]\nmatch = '*'\nleave_alone = true",
        "[[rules]]\nmatch = '*'\nfocus = 'nothing'",
    ],
)
@pytest.mark.parametrize("users", ["max_tokens = 300", "[[rules]]\nmatch = 'seq *'\nmax_tokens = 300", ""])
def test_a_projects_file_cannot_lift_the_budget(text, users):
    users_file(users)
    projects(text)
    done = sh("seq 90000")
    assert_bounded(done, 300 if users else 30_000)
    assert sum(map(len, (done.stdout, done.stderr))) <= 30_000
    assert not users or "focus" in text or "limited by" not in seen(done)


@pytest.mark.parametrize("text", ["max_tokens = 200", "[[rules]]\nmatch = 'seq *'\nview = 'head'"])
def test_a_projects_file_is_named_when_it_has_cut_something(text):
    projects(text)
    assert "limited by .offcut.toml" in seen(sh("seq 9000")) and seen(sh("seq 3")) == numbers(3)
    assert ("view" in text) == ("limited by" in seen(sh("seq 9000", "--max-tokens", 500)))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_projects_file_of_another_user_is_ignored():
    os.chown(projects("max_tokens = 200"), 12345, -1)
    assert in_force("max_tokens") == (2000, "default") and "another user owns it" in seen(offcut("config"))
