"""Reading a script for its steps and filters, and leaving alone what we are not sure of."""

import os
import shlex

import pytest

from offcut._base.shell_steps import ShellScript
from offcut._base.shell_text import ShellCall
from offcut.scopes._process.watch import ShellWatch


@pytest.mark.parametrize(
    ("text", "programs"),
    [
        ("cd a && CI=1 pytest -q 2>&1 | tail -30", ["CI=1 pytest -q"]),
        ("bin/test -C | tail; /usr/bin/grep x y | tail", ["bin/test -C"]),
        ("a | tail && b 2>&1 | grep -v x | head || c |& sort", ["a", "b", "c"]),
        ("cat input | ./solve | cut -c1-9", ["./solve"]),
        ("python - <<'END' 2>&1 | tail\nprint('a | tail')\nEND\nb | tail", ["python - <<'END'", "b"]),
        ("if true; then (a | tail); else for x in y; do b | tail; done; fi", ["a", "b"]),
        ("a | grep x | tail -1\nb 2>&1 | tail", ["a", "b"]),
        ("a \\\n  2>&1 \\\n  | tail", ["a \\\n "]),
        ("echo == one ==; a | tail; echo == # two\nb | tail; [[ x == y ]] && c | tail", ["a", "b", "c"]),
        ("(cd a && make) 2>&1 | tail", ["(cd a && make)"]),
        ("echo 'a | tail' \"$(b | tail)\" # c | tail", []),
        ("f() { a | tail; }; while b | grep x; do :; done; c | tail &", []),
        ("a | tail > f; a > f | tail; a | tail | wc; { a | tail; } >> f; a | grep -sq x", []),
        ("for f in *; do grep 'exit 7' $f; done | head; command -v x | head; jobs | cat; x --help | head", []),
        ("for f in *; do [ -f $f ] && grep x $f; done | head", []),
    ],
)
def test_which_programs_are_behind_filters(text, programs):
    assert [step.filtered.text for step in ShellScript.of(text).steps if step.filtered] == programs


def test_a_redirection_belongs_to_its_own_command():
    steps = ShellScript.of("a && b 2>&1 | tail || ! c > f\nd").steps
    assert [(step.operator, step.text) for step in steps] == [
        (";", "a"),
        ("&&", "b 2>&1 | tail"),
        ("||", "c > f"),
        (";", "d"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a | tail; if",
        "a | tail\r\nb",
        "cat <<END\n  END\na | tail\nEND",
        "cat <<END\nENDING; a | tail\nEND2",
        "cat <<END\nx\\\nEND\na | tail\nEND",
        "cat <<A <<B | tail\nA\nb | tail\nB",
        "time { a; b; } | tail",
        "a &! b | tail",
        "a | tail; [ b ] \\\n c",
        "a | tail; cat <<END file\nEND",
        "a | tail; b \\ # c \\\nd",
        "a | tail; export $\nb",
        "a | tail; " * 9000,
        "exec > log; a | tail",
        "set -av; a | tail",
        "trap 'echo $BASH_COMMAND' ERR; a | tail",
        "alias a='b; c'\na | tail",
        "declare -f; a | tail",
    ],
    ids=lambda text: repr(text[:30]),
)
def test_what_is_left_alone(text):
    assert ShellWatch.of(["bash", "-c", text], os.environ) is None


@pytest.mark.parametrize(
    "form",
    ["source s && eval {} < /dev/null && pwd -P >| f", "eval {} && pwd -P >| f", ". snapshot\nexec '/bin/bash' -c {}"],
)
@pytest.mark.parametrize("script", ["a | tail", "echo 'it' \"is\"\n'' && eval 'b'"])
def test_the_typed_script_is_found_in_a_clients_text(form, script):
    call = ShellCall.of(["/usr/bin/env", "A=b", "/bin/bash", "--norc", "-c", form.format(shlex.quote(script)), "bash"])
    assert call.script == script and shlex.split(call.running("x 'y'")[-2]) == shlex.split(form.format("\"x 'y'\""))
