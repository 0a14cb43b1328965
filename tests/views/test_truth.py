"""Every view, on generated input, against the tools that know the answer: git, grep, find, `json` and `csv`."""

import csv
import io
import json
import random
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.common import SEED, STRESS, bash, needs
from support.truth import Shown

SEEDS = range(SEED, SEED + (12 if STRESS else 2))
GIT = 'git() { command git -c user.name=a -c user.email=a@example.com "$@"; }'
NAMES = ["app.py", "my file.txt", "v1-2-3.md", "größe.c", "Makefile", "a (2).js", "b", "x b/y.sql", "007.log"]
TEXTS = [
    "    total = needle.amount({n})",
    "08:{n:02}:00 needle",
    "{n:04}:needle",
    "host{n}.example.com:8080 needle",
    "a.py-{n}-needle at b.py:{n}:",
    "-- needle {n}",
    "++ plain {n}",
    "@@ -1 +1 @@",
    "diff --git a/{n} b/{n}",
    "",
    "plain {n}",
]


def printed(script, statuses=(0,)):
    done = bash(f"{GIT}; {script}")
    assert done.returncode in statuses, done.stderr
    return done.stdout.decode()


def some_lines(chance, count):
    return [chance.choice(TEXTS).format(n=chance.randrange(60)) + "\n" for _ in range(count)]


def write_files(chance, root, count=14, lines=150):
    folders = ["", "src/", "src/deep/er/", "2024-01-02/", "my docs/"]
    paths = sorted({Path(root, chance.choice(folders) + chance.choice(NAMES)) for _ in range(count)})
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(some_lines(chance, lines)))
    return paths


def edit(chance, path):
    lines = path.read_text().splitlines(keepends=True)
    for _ in range(12):
        at = chance.randrange(len(lines))
        lines[at : at + chance.randrange(4)] = some_lines(chance, chance.randrange(4))
    path.write_text("".join(lines)[: chance.choice([None, -1])])


# Diffs


def change_in_every_way(chance):
    printed("git init -q")
    paths = write_files(chance, ".", count=20)
    for name in ("gone", "moved", "copied", "linked", "run.sh"):
        Path(name).write_text("".join(some_lines(chance, 50)))
    printed("printf '\\0\\1' > logo.bin; touch was-empty; git add -A; git commit -qm first")
    for path in paths:
        edit(chance, path)
    printed(
        "rm gone linked was-empty; ln -s b linked; mv moved 'moved here'; cp copied copy; chmod +x run.sh; >empty; "
        "printf '\\0\\2' > logo.bin; printf 'a\\r\\nb\\r\\n' > crlf; git add -A; git commit -qm 'second\n\n-- x'"
    )


def stated_counts(shown):
    """For each file that a marker names, its counts; and the counts of them all, with whether those are exact."""
    files, total = {}, None
    for row in shown.rows:
        if said := re.fullmatch(r"\[\.\.\. (\d+) files?: (at least )?\+(\d+) -(\d+).*\]", row):
            total = int(said[1]), int(said[3]), int(said[4]), not said[2]
        elif said := re.fullmatch(r"\[\.\.\. (?!\d+ more )(.*): (?:\+(\d+) -(\d+)|(?:\w+, )?binary).*\]", row):
            files[said[1]] = said[2] or "-", said[3] or "-"
    return files, total


def numstat(options):
    rows = (line.split("\t") for line in printed(f"git diff HEAD~ HEAD --numstat {options}").splitlines())
    return {re.sub(r"^.* => ", "", path): (added, removed) for added, removed, path in rows}


@needs("git")
@pytest.mark.parametrize("seed", SEEDS)
def test_each_form_of_gits_diff_has_the_counts_of_numstat(seed):
    change_in_every_way(random.Random(seed))
    forms = {
        "git diff HEAD~ HEAD": "",
        "git diff HEAD~ HEAD -U0": "",
        "git diff HEAD~ HEAD -R --no-renames": "-R --no-renames",
        "git diff HEAD~ HEAD -C -C": "-C -C",
        "git diff HEAD~ HEAD --no-prefix": "",
        "git diff HEAD~ HEAD --src-prefix=old/ --dst-prefix=newer/": "",
        "git diff HEAD~ HEAD --binary --color": "",
        "git diff HEAD~ HEAD --stat -p --color": "",
        "git -c diff.suppressBlankEmpty=true diff HEAD~ HEAD": "",
        "git show": "",
        "git format-patch -1 --stdout": "",
    }
    for command, options in forms.items():
        files, total = stated_counts(Shown(printed(command), command, tokens=2500))
        true = numstat(options)
        sums = [sum(int(counts[side]) for counts in true.values() if counts[side] != "-") for side in (0, 1)]
        assert (files, total) == (true, (len(true), *sums, True)), command


@needs("git")
def test_what_a_diff_has_besides_lines_is_named():
    change_in_every_way(random.Random(0))
    shown = Shown(printed("git diff HEAD~ HEAD -C -C"), "git diff", tokens=2500).text
    for said in ("run.sh: +0 -0, mode 100644 to 100755", "logo.bin: binary", "gone: +0 -50, deleted"):
        assert f"[... {said}]" in shown
    assert "moved here: +0 -0, renamed from moved]" in shown and "copy: +0 -0, copied from copied]" in shown


@needs("git")
@pytest.mark.parametrize(
    "options",
    [
        "--word-diff",
        "--color-words",
        "--word-diff=porcelain",
        "--output-indicator-new='>'",
        "--line-prefix='| '",
        "| grep -v plain",
        "| tail -n +9",
        "; git status",
    ],
)
def test_a_diff_in_another_form_is_not_counted(options):
    change_in_every_way(random.Random(1))
    text = printed(f"git diff HEAD~ HEAD {options}")
    for command in (f"git diff {options}", ""):
        shown = Shown(text, command, tokens=900)
        assert shown.is_plain and stated_counts(shown) == ({}, None)


@needs("git")
@pytest.mark.parametrize("options", ["-D", "| head -400"])
def test_the_counts_of_a_diff_that_lacks_lines_are_bounds(options):
    change_in_every_way(random.Random(1))
    command = f"git diff HEAD~ HEAD {options}"
    (files, total), true = stated_counts(Shown(printed(command), command, tokens=1500)), numstat("")
    assert files.items() <= true.items() and not total[-1]


@needs("git")
@pytest.mark.parametrize("command", ["git diff", "git diff -c"])
def test_a_conflict_counts_each_line_that_is_new_to_either_side(command):
    printed(
        "git init -qb main; seq 2000 > a; git add a; git commit -qm one; git checkout -qb side; "
        "sed -i '0~10s/$/ side/' a; git commit -qam side; git checkout -q main; sed -i '0~10s/$/ main/' a; "
        "git commit -qam main; git merge side",
        statuses=[1],
    )
    assert "[... a: +1000 -0, against all parents]" in Shown(printed(command), command).rows


def test_a_diff_of_folders_names_what_it_does_not_show():
    printed("mkdir old new; seq 3000 > old/a; seq 3000 | sed '0~10s/$/x/' > new/a; seq 50 > old/gone")
    printed("printf '\\0\\1' > old/logo; printf '\\0\\2' > new/logo")
    assert Shown(printed("diff -ru old new", [1]), "diff -ru old new", status=1).rows[:4] == [
        "[... 1 file: +300 -300, and 2 remarks]",
        "[... new/a: +300 -300]",
        "[... Only in old: gone]",
        "[... Binary files old/logo and new/logo differ]",
    ]


@needs("git")
@pytest.mark.parametrize("form", ["", "--graph", "--oneline", "--format=%h%n%B"])
def test_a_message_that_quotes_a_commit_is_not_one(form):
    quotes = "commit $(git rev-parse HEAD)\n\n$(git rev-parse --short HEAD) was wrong"
    printed("git init -q; git commit -q --allow-empty -m 'undo 0'")
    printed(f'for n in $(seq 79); do git commit -q --allow-empty -m "undo $n" -m "{quotes}"; done')
    shown = Shown(printed(f"git log {form}"), f"git log {form}", tokens=400)
    subjects = sum(bool(re.search(r"undo \d+$", row)) for row in shown.rows)
    assert re.findall(r"(\d+) more commits", shown.notice) == ([] if "format" in form else [str(80 - subjects)])


# Searches

GROUPED = [
    "grep -rn",
    "grep -r",
    "grep -rn -C2",
    "grep -rnH --color=always -B3",
    "rg -n",
    "rg",
    "rg -n -A1",
    "rg -n --heading",
    "rg --pretty -C1",
    "git grep --no-index -n",
    "git grep --no-index -n --heading --break",
]
NOT_GROUPED = [
    *(f"grep -r{mode}" for mode in ("c", "no", "nb", "h", "nZ", "nT", "C1")),
    *(
        f"rg {mode}"
        for mode in ("-c", "--count-matches", "-no", "--vimgrep", "--column", "--passthru -n", "-n --stats")
    ),
    "git grep --no-index -np",
]


@needs("git", "rg")
@pytest.mark.parametrize("seed", SEEDS)
def test_each_mode_of_search_has_the_counts_of_grep_and_the_lines_of_the_files(seed):
    paths = write_files(random.Random(seed), "tree")
    true = {str(path): int(printed(f"grep -c needle {shlex.quote(str(path))}")) for path in paths}
    for search in GROUPED:
        command = f"{search} needle tree".replace("git ", "git -c core.quotePath=false ")
        shown = Shown(printed(command), command)
        if "-n" not in search and "-rn" not in search and "pretty" not in search and shown.is_plain:
            continue  # A path without a suffix, followed by `host.com:`, could be read in two ways.
        files = shown.hits()
        assert f"; {sum(true.values())} hits in {len(true)} files" in shown.notice, command
        assert {path: file[0] for path, file in files.items()} == true
        for path, (_, count, rows) in files.items():
            lines = Path(path).read_text().split("\n")
            assert count == sum("needle" in row for row in rows)
            for row in rows:
                if row.startswith("  "):
                    assert row[2:] in map(str.lstrip, lines)
                else:
                    number, mark, text = re.fullmatch(r"(\d+)([:-])(.*)", row).groups()
                    assert text in (lines[int(number) - 1], lines[int(number) - 1].lstrip())
                    assert (mark == ":") == ("needle" in text)


@needs("git", "rg")
def test_other_modes_of_search_have_plain_lines():
    write_files(random.Random(0), "tree", count=30)
    for search in NOT_GROUPED:
        text = printed(f"{search} needle tree").replace("\0", "?") * 3
        shown = Shown(text, f"{search} needle tree", tokens=300)
        assert shown.is_plain and "hit" not in shown.text, search


@needs("rg")
@pytest.mark.parametrize("search", ["rg --vimgrep", "rg --column", "grep -rnb", "rg -n --stats", "grep -rn"])
def test_code_that_a_search_quotes_is_not_counted_as_failures(search):
    Path("src").mkdir()
    for name in "abcdefgh":
        Path(f"src/{name}.py").write_text("    except KeyError:\n        raise ValueError from KeyError()\n" * 40)
    text = printed(f"{search} Error src")
    assert "likely error" not in Shown(text, f"{search} Error src").text
    for command in (f"{search} Error src", "./search.sh", ""):
        assert not re.search("failure|cause", Shown(text, command).notice), command


@needs("rg")
@pytest.mark.parametrize(
    "command",
    ["grep needle one", "rg needle one", "rg needle < one", "cat one | rg needle", "grep needle on*", "cat one"],
)
@pytest.mark.parametrize("text", TEXTS[1:4])
def test_the_lines_of_one_file_are_not_taken_for_hits_in_many(command, text):
    Path("one").write_text("".join(text.format(n=n) + "\n" for n in range(900)))
    assert Shown(printed(command), command).is_plain


@pytest.mark.parametrize("search", ["grep -rn", "grep -r"])
def test_a_colon_in_a_path_does_not_end_it(search):
    Path("logs").mkdir()
    for minute in range(10, 50):
        Path(f"logs/10:{minute}:00.txt").write_text("needle in a haystack\n" * 9)
    assert Shown(printed(f"{search} needle logs"), f"{search} needle logs", tokens=500).is_plain


@pytest.mark.parametrize(
    "command",
    [
        "find tree -type f | xargs -d '\\n' grep -n needle",
        "find tree -type f -exec grep -n needle {} +",
        "grep -rn . tree | grep needle | sort",
    ],
)
def test_a_search_in_a_pipeline_is_still_grouped(command):
    write_files(random.Random(0), "tree")
    assert f"; {printed(f'{command} | wc -l').strip()} hits in " in Shown(printed(command), command).notice


def test_hits_in_a_binary_file_make_the_total_a_bound():
    text = "".join(f"src/a.c:{n}:needle {n}\n" for n in range(1, 900)) + "Binary file src/a.o matches\n"
    assert "; at least 899 hits in 1 file" in Shown(text, "grep -rn needle src").notice


def test_without_a_command_nothing_is_called_a_hit():
    shown = Shown("".join(f"src/f{n // 9}.py:{n}:text\n" for n in range(9, 909)))
    assert "; 900 lines in 100 paths, grouped" in shown.notice and "hit" not in shown.text


# Listings


def write_tree(chance):
    for number in range(700):
        folder = Path("tree", *chance.choices(["a", "b c", "d.d", "e: f"], k=chance.randrange(4)))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number} {chance.choice(NAMES[:6])}").touch()


@needs("rg", "tree")
@pytest.mark.parametrize("seed", SEEDS)
def test_each_lister_has_the_counts_of_find(seed):
    write_tree(random.Random(seed))
    listers = {
        "find tree": "",
        "find tree -type f | sort -r": "-type f",
        "rg --files tree": "-type f",
        "grep -rL x tree": "-type f",
        "du -a tree": "",
        "ls -R tree": "-mindepth 1",
        "ls -laR tree": "-mindepth 1",
        "tree tree": "",
    }
    for command, test in listers.items():
        true = printed(f"find tree {test}").splitlines()
        shown = Shown(printed(f"LC_ALL=C.UTF-8 {command}", [0, 1]), command, tokens=900)
        assert f"; {len(true)} paths, grouped" in shown.notice, command
        if command.startswith(("find", "rg", "grep")):
            counted = shown.counted_paths()
            listed = {re.sub(r" \[\.\.\. \d+ inside\]", "", row) for row in shown.rows} & set(true)
            assert counted.total() + len(listed) == len(true)
            for folder in filter(None, counted):
                below = sum(path.startswith(f"{folder}/") and path not in listed for path in true)
                assert below == sum(count for each, count in counted.items() if f"{each}/".startswith(f"{folder}/"))


@pytest.mark.parametrize(
    "command",
    [
        "find tree -type f -printf '%f\\n'",
        "find tree -type f | cut -d/ -f2",
        "find tree -type f -exec wc -l {} +",
        "find tree -name dates | xargs cat",
        "ls tree; cat tree/dates",
        "ls -R tree | grep py",
        "ls -Ri tree",
        "ls -RC tree",
        "find tree; pwd",
        "find tree tree/a",
        "touch 'tree/two\nlines'; find tree",
        "cat tree/dates",
    ],
)
def test_what_is_not_surely_a_list_of_paths_has_plain_lines(command):
    write_tree(random.Random(0))
    Path("tree/dates").write_text("".join(f"{n % 12 + 1:02}/{n % 28 + 1:02}/{1000 + n}\n" for n in range(900)))
    assert Shown(printed(command), command.removeprefix("touch 'tree/two\nlines'; "), tokens=300).is_plain


# JSON


class Written(str):
    """A number, by its spelling."""


def spelled(value, space):
    if isinstance(value, dict):
        return "{" + f",{space}".join(f"{json.dumps(key)}:{spelled(each, space)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + f",{space}".join(spelled(each, space) for each in value) + "]"
    return value if isinstance(value, Written) else json.dumps(value)


NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?", fullmatch=True).map(Written)
WORDS = st.text(st.sampled_from("ab é\"\\'`$:,[]{}.\t編"), max_size=12)
LEAVES = st.none() | st.booleans() | NUMBERS | WORDS | st.builds(lambda word: f"{word} x\n" * 90, WORDS)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=12)


@pytest.mark.slow
@settings(max_examples=300 if STRESS else 30)
@given(st.lists(VALUES, min_size=1, max_size=4), WORDS, st.sampled_from(["", "\n", "lines"]), st.integers(250, 1500))
def test_json_has_the_values_and_the_counts_of_its_document(values, key, space, tokens):
    items = [{"id": Written(n), "value": values[n % len(values)]} for n in range(300)]
    if space == "lines":
        text = "".join(spelled(item, "") + "\n" for item in items)
    else:
        text = spelled({key: items, "values": values, "by name": {f"k{n}": n for n in range(90)}}, space)
    assert "JSON, reformatted" in Shown(text, tokens=tokens).notice


FIELDS = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | st.sampled_from(["1", "true", "-", "a | b", "failed", "no"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "status", "a b"]), inner),
    max_leaves=6,
)


@pytest.mark.slow
@settings(max_examples=300 if STRESS else 40)
@given(st.lists(FIELDS, min_size=3, max_size=3), st.sampled_from([12, 40, 150]), st.booleans(), st.integers(400, 2000))
def test_a_table_has_the_values_and_the_counts_of_its_records(values, count, is_keyed, tokens):
    records = [
        {"name": f"r{n}", "all": values[0], "state": values[n == 7], "half": values[n % 2 * 2], "body": f"{n} z" * 500}
        for n in range(count)
    ]
    document = {"list": {f"k {n}": record for n, record in enumerate(records)} if is_keyed else records}
    assert "JSON, reformatted" in Shown(json.dumps(document), tokens=tokens).notice
    # YAML's own writer leaves some texts bare that JSON would read as numbers, so all are quoted.
    text = "list:\n" + "".join(
        f"  {f'k {n}:' if is_keyed else '-'}\n"
        + "".join(f"    {key}: {json.dumps(value)}\n" for key, value in record.items())
        for n, record in enumerate(records)
    )
    assert "YAML, as JSON" in Shown(text, tokens=tokens, document=document).notice


@pytest.mark.slow
@pytest.mark.parametrize("ending", ['"error": "quota exceeded"}', '"items": "quota exceeded"}'], ids=["large", "twice"])
def test_json_that_cannot_be_held_whole_has_plain_lines(ending):
    items = json.dumps([{"id": n, "name": f"item {n}"} for n in range(300_000 if "error" in ending else 900)])
    with_notice = Shown(f'{{"items": {items}, {ending}')
    assert with_notice.is_plain and with_notice.rows[0].endswith(ending)


@pytest.mark.parametrize("text", ["ACGT" * 100, "0123456789ABCDEF" * 20, "abcdefGHIJKL" * 30])
def test_only_base64_is_called_so(text):
    assert "base64" not in Shown(json.dumps([{"data": text}] * 90)).text


def test_codes_that_json_only_spells_stay():
    assert '"^[[31m"' in Shown(json.dumps([{"red": "^[[31m"}] * 900)).text


# Tables


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("seed", SEEDS)
def test_the_unusual_rows_of_a_csv_are_those_that_were_planted(seed, separator, end):
    chance, file = random.Random(seed), io.StringIO()
    notes = ["plain", f"with{separator} a separator", 'with "quotes"', "on two\nlines"]
    rows = [[n, "paid", chance.choice(notes)] for n in range(2000)]
    planted = chance.sample(rows[10:-10], 40)
    for row in planted:
        row[1] = "stuck"
    csv.writer(file, delimiter=separator, lineterminator=end).writerows([["id", "state", "note"], *rows])
    shown = Shown(file.getvalue(), "cat orders.csv", tokens=500)
    seen = [row for row in planted if any(line.startswith(f"{row[0]}{separator}") for line in shown.rows)]
    assert seen and f"; {40 - len(seen)} more unusual rows" in shown.notice


# Any text

PIECES = [*TEXTS, "src/f{n}.py:{n}:x", "./a/{n}.txt", "u{n}@example.com", '{{"a": {n}}}', "{n},ok,7", "error: {n}"]
PIECES += ["+ {n}", "commit abcdef{n}", "# Title {n}", "def f{n}():", "編譯 {n} " * 200]
COMMANDS = ["", "cat a.py", "cat a.md", "cat a.csv", "git log", "git diff", "make", "grep -c x a b"]


@settings(max_examples=600 if STRESS else 80)
@given(
    st.lists(st.tuples(st.sampled_from(PIECES), st.integers(1, 300)), min_size=1, max_size=5),
    st.sampled_from(COMMANDS),
    st.sampled_from([0, 1, None]),
    st.sampled_from([100, 120, 160, 300, 900]),
)
def test_any_text_is_shown_truly_and_never_as_nothing(runs, command, status, tokens):
    lines = [piece.format(n=n) for piece, count in runs for n in range(1, count + 1)]
    Shown("\n".join([*lines, "x " * 1000]) + "\n", command, status, tokens)
