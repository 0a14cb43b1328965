"""Pages, snapshots and indented trees are shown as outlines, with each line under what gives it meaning."""

import json
import re
import shlex

import pytest

from support.common import fitted, offcut, raw, seen
from support.truth import Shown

TOPICS = ["Compiling", "Linking", "Loading", "Testing", "Shrinking", "Porting", "Limits", "Plans"]


def article(main="main", end="\n"):
    sections = "".join(
        f"<h2>{end}{topic} <em>well</em></h2>{end}" + f"<p>{f'About {topic.lower()} &amp; more. ' * 30}{end}" * 6
        for topic in TOPICS
    )
    return (
        f"<!DOCTYPE html>{end}<html><head><title>On builds</title><style>p {{ color: red }}</style></head>{end}<body>"
        f'<div class="menu"><a href="/">Home</a></div><nav><h3>Elsewhere</h3></nav><script>track("<h1>")</script>{end}'
        f'<{main}><h1>Builds</h1><p>They need <a href="/loader">no loader</a>.</p>{sections}</{main}>{end}'
        f"<footer>Terms</footer></body></html>{end}"
    )


@pytest.mark.parametrize("end", ["\n", "\r\n", ""])
@pytest.mark.parametrize("main", ["main", "article", "div"])
def test_a_page_gives_its_title_its_headings_and_its_main_text(main, end):
    shown = fitted(article(main, end), "curl -s https://blog.example", tokens=700)
    assert shown.startswith(
        "title: On builds [+2]\n# Builds\nThey need no loader.\n## Compiling well\nAbout compiling &"
    )
    assert all(f"\n## {topic} well" in shown for topic in TOPICS)
    assert not re.search("color|track|Home|Elsewhere|Terms", shown)


def test_the_counts_of_a_page_add_up():
    shown = fitted(article())
    omitted, total = map(int, re.search(r"(\d+) of (\d+) blocks omitted", shown).groups())
    assert total == 6 + 7 * len(TOPICS) == omitted + len(shown.splitlines()) - 2
    assert sum(map(int, re.findall(r" \[\+(\d+)\]\n", shown))) == omitted


def test_an_intent_finds_a_paragraph_and_brings_its_heading():
    page = article().replace("<h2>\nPlans", "<p>The ceiling is 4 GB.</p><h2>\nPlans")
    assert re.search(r"## Limits well.*\n(?:About.*\n)*The ceiling is 4 GB", fitted(page, intent="ceiling", tokens=500))


def test_a_pages_links_can_be_queried():
    offcut("fit", stdin=article().encode())
    assert json.loads(raw("last", "--query", "[?role=='text'].urls[]")) == ["/loader"]


def test_a_row_of_a_pages_table_that_tells_of_trouble_is_shown():
    rows = "".join(f"<tr><td>job {n}</td><td><b>{'failed' if n == 700 else 'done'}</b></td></tr>" for n in range(900))
    shown = fitted(f"<html><body><table><tr><th>Job<th>Result</tr>{rows}</table></body></html>", tokens=500)
    assert shown.startswith("Job | Result\n") and "\njob 700 | failed [+199]\n" in shown


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("10<sup>23</sup> H<sub>2</sub>O", "10^23 H_2O"),
        ("<del>$79</del> $49", "~~$79~~ $49"),
        ("<span>12</span><span>3</span> <b>bo</b>ld", "12 3 bold"),
        ('In stock<span style="display: none"> no more</span>', "In stock"),
    ],
)
def test_inline_tags_keep_their_meaning(markup, text):
    assert f"\n{text}\n" in fitted(article().replace("</h1>", f"</h1><p>{markup}</p>"))


def test_the_terms_that_a_page_defines_come_before_the_rest_of_its_text():
    terms = "".join(f"<dt>{topic.lower()}(path)</dt><dd>{'It does that. ' * 200}</dd>" for topic in TOPICS)
    shown = fitted(f"<html><body><h1>Functions</h1><dl>{terms}</dl></body></html>", tokens=600)
    assert all(f"\n{topic.lower()}(path)" in shown for topic in TOPICS)


def test_a_page_that_only_its_scripts_would_fill_has_plain_lines():
    assert Shown("<html><title>Shop</title><script>\n" + "state.push(1);\n" * 3000 + "</script></html>\n").is_plain


def test_a_template_that_is_read_keeps_its_lines():
    assert Shown(article().replace("<h2>", "{% if shown %}\n<h2>"), "cat page.html").is_plain


def playwright_row(number, name, state):
    return (
        f'    - row "{name} {state} Restart" [ref=r{number}]:\n      - cell "{name}":\n'
        f'        - link "{name}" [ref=a{number}] [cursor=pointer]:\n          - /url: /{number}\n'
        f'      - cell "{state}"\n      - cell "Restart":\n        - button "Restart" [ref=b{number}]\n'
    )


def devtools_row(number, name, state):
    return (
        f'    uid=r{number} row\n      uid=a{number} link "{name}" url="/{number}"\n'
        f'      uid=c{number} StaticText "{state}"\n      uid=b{number} button "Restart"\n'
    )


NAMES = [
    f"{topic} {thing}"
    for topic in TOPICS
    for thing in ["bees", "maps", "clocks", "ferries", "radios", "kilns", "looms"]
]
ROWS = [(number, name, "Unreachable" if number == 41 else "Healthy") for number, name in enumerate(NAMES)]
SNAPSHOTS = {
    "Playwright": "### Page\n- Page Title: Services\n```yaml\n- generic [ref=e1]:\n"
    "  - 'textbox \"Find: any\" [active] [ref=e2]'\n  - table:\n"
    + "".join(playwright_row(*row) for row in ROWS)
    + "```\n",
    "DevTools": 'uid=e1 RootWebArea "Services"\n  uid=e2 textbox "Find: any"\n  uid=e3 table\n'
    + "".join(devtools_row(*row) for row in ROWS),
}


@pytest.mark.parametrize("form", SNAPSHOTS)
def test_a_snapshot_keeps_the_text_and_the_ref_of_what_can_be_clicked(form):
    shown = fitted(SNAPSHOTS[form], tokens=1000)
    assert all(f'link "{name}" [ref=a{number}]\n' in shown for number, name, _ in ROWS)
    assert "Services" in shown and re.search(r'textbox "Find: any".* \[ref=e2\]', shown)
    assert re.search(r"\[ref=a41\]\n\w+: Unreachable\n", shown)


@pytest.mark.parametrize("form", SNAPSHOTS)
def test_a_button_that_each_record_has_is_shown_only_under_its_records_name(form):
    shown = fitted(SNAPSHOTS[form], intent="restart", tokens=500)
    buttons = re.findall(r"\[ref=b(\d+)\]", shown)
    assert buttons and all(re.search(rf"\[ref=a{n}\]\n(?:\w+: \w+\n)?button .*=b{n}\]", shown) for n in buttons)


def test_a_snapshot_without_refs_is_one_too():
    prose = "- paragraph:\n  - text: Give it\n  - code: --all\n  - emphasis: always\n" * 40
    shown = fitted("".join(f'- heading "{topic}" [level=2]\n{prose}' for topic in TOPICS), tokens=300)
    assert "snapshot, reformatted" in shown and all(f"## {topic}\n" in shown for topic in TOPICS)


def test_an_intent_finds_an_order_with_its_button_and_a_large_gap_is_marked():
    orders = "".join(f'  uid=t{n} StaticText "Order {n}"\n  uid=b{n} button "Cancel"\n' for n in range(1000, 1400))
    shown = fitted(f'uid=r RootWebArea "Orders"\n{orders}', intent="order 1320", tokens=500)
    assert re.search(r'\n\[\.\.\. \d+ nodes\]\nStaticText: Order 1320\nbutton "Cancel" \[ref=b1320\]', shown)


@pytest.mark.parametrize("form", SNAPSHOTS)
def test_a_snapshot_can_be_queried(form):
    offcut("fit", "--max-tokens", 500, stdin=SNAPSHOTS[form].encode())
    answer = raw("last", "--query", f"[?role=='link' && text=='{NAMES[9]}'] | [0].[ref, urls[0]]")
    assert json.loads(answer) == ["a9", "/9"]


def as_devtools_print_a_table(extra=""):
    """Rows and cells have no nodes, and text has no role."""
    rows = "".join(
        f'  uid=a{n} link "{name}" url="/{n}"\n'
        f'  uid=c{n} "{state}"\n  uid=d{n} "{n + 10} ms"\n  uid=b{n} button "Stop"\n'
        for n, name, state in ROWS
    )
    return f'## Latest page snapshot\nuid=r RootWebArea "Services"\n{extra}{rows}'


def test_an_odd_cell_comes_with_its_link_where_a_table_has_no_rows():
    shown = fitted(as_devtools_print_a_table(), tokens=300)
    assert f'link "{NAMES[41]}" [ref=a41]\ntext: Unreachable 51 ms\n' in shown and "[ref=a40]" not in shown


def test_text_that_is_asked_for_comes_with_the_link_before_it():
    shown = fitted(as_devtools_print_a_table().replace('"60 ms"', '"60 ms on Tuesday"'), intent="tuesday", tokens=300)
    assert f'link "{NAMES[50]}" [ref=a50]\ntext: Healthy 60 ms on Tuesday\n' in shown


@pytest.mark.parametrize(
    "text", ["\n", 'Say "go" twice', 'a="b', "$ id\nuid=0(root)", "def go():\n\n" + "    return\n" * 300]
)
def test_a_text_from_devtools_keeps_its_quotes_and_its_line_breaks(text):
    snapshot = as_devtools_print_a_table(f'  uid=t "{text}"\n  uid=u textbox "{text}" required value="x"\n')
    assert "snapshot, reformatted" in seen(offcut("fit", "--max-tokens", 500, stdin=snapshot.encode()))
    assert json.loads(raw("last", "--query", "[2:5].[line, depth, role, text, state]")) == [
        [3, 1, "text", text, None],
        [4 + text.count("\n"), 1, "textbox", text, 'required value="x"'],
        [5 + 2 * text.count("\n"), 1, "link", NAMES[0], None],
    ]


DRAWINGS = {
    "npm": ("", "\u251c\u2500\u252c ", "\u2502 "),
    "cargo": ("", "\u251c\u2500\u2500 ", "\u2502   "),
    "ASCII": ("", "|-- ", "|   "),
    "Gradle": ("", "+--- ", "|    "),
    "Maven": ("[INFO] ", "+- ", "|  "),
    "spaces": ("", "  ", "  "),
}


def dependencies(drawing):
    start, branch, stem = DRAWINGS[drawing]
    lines = ["shop@1.0.0"]
    for top in range(40):
        lines.append(f"{branch}top{top}@1.0.0")
        for middle in range(6):
            lines.append(f"{stem}{branch}middle{top}x{middle}@2.0.0")
            remark = " invalid: ^4" if (top, middle) == (31, 4) else ""
            lines += [f"{stem * 2}{branch}leaf{top}x{middle}x{leaf}@3.0.0{remark * (leaf == 1)}" for leaf in range(3)]
    return "".join(f"{start}{line}\n" for line in lines)


@pytest.mark.parametrize("drawing", DRAWINGS)
def test_a_tree_has_its_first_level_and_the_whole_way_to_an_odd_node(drawing):
    shown = fitted(dependencies(drawing), "deps", tokens=900)
    assert all(f"\n  top{top}@1.0.0" in shown for top in range(40))
    assert (
        "\n  top31@1.0.0 [+16]\n    middle31x4@2.0.0 [+1]\n      leaf31x4x1@3.0.0 invalid: ^4\n      [... 5 nodes]\n"
        in shown
    )


def test_a_drawn_tree_is_one_although_its_command_has_failed():
    shown = fitted(dependencies("npm") + "npm error code ELSPROBLEMS\n", "npm ls", 1, tokens=500)
    assert "leaf31x4x1@3.0.0 invalid" in shown and "\nnpm error code ELSPROBLEMS\n" in shown


def test_a_trees_query_begins_at_the_first_omitted_node_and_knows_parents():
    shown = seen(offcut("fit", "--command", "deps", "--max-tokens", 400, stdin=dependencies("npm").encode()))
    command = re.search(r"under a line: offcut (.*)\]\n", shown)[1]
    assert offcut(*shlex.split(command)).stdout.startswith(b'[\n[2, "middle0x0@2.0.0"],\n')
    assert raw("last", "--query", "[?contains(text, 'invalid')] | [0].parent") == b"middle31x4@2.0.0\n"


def test_a_rare_setting_in_a_tree_comes_with_its_owner():
    hosts = [f"|--host-{n}\n|  |--{{user = deploy}}\n|  |--{{address = 10.0.0.{n}}}\n" for n in range(200)]
    hosts[170] += "|  |--{ssh_port = 2222}\n"
    assert "  host-170 [+2]\n    {ssh_port = 2222}\n" in fitted("all\n" + "".join(hosts), "inventory", tokens=400)


def test_picked_lines_of_a_tree_are_not_given_parents():
    assert Shown(dependencies("npm"), "npm ls | grep -v middle").is_plain


@pytest.mark.parametrize("status", [0, 1])
def test_a_run_whose_tests_are_drawn_as_a_tree_stays_a_log(status):
    text = dependencies("cargo").replace("@3.0.0\n", " \u2714\n")
    assert "tree, reformatted" not in fitted(text, "./test", status)


def test_indented_tests_that_have_no_marks_stay_a_log():
    suites = "".join(f"Suite {n}\n  on a run\n" + "    gives the sum\n      quickly\n" * 9 for n in range(89))
    assert "tree, reformatted" in fitted(suites, "./test")
    assert "1620 examples, 0 failures\n[offcut] exit 0; " in fitted(f"{suites}\n1620 examples, 0 failures\n", "./test")


def test_blocks_that_begin_alike_stand_under_their_first_lines():
    def described(number):
        state = "CrashLoopBackOff" if number == 70 else "Running"
        return f"Name:    api-{number}\nNode:    one\nContainers:\n  api:\n    Image:   api\n    State:   {state}\n\n"

    shown = fitted("".join(map(described, range(200))), "kubectl describe pods", tokens=400)
    assert "Name:    api-70 [+1]\n  Containers:\n    api: [+1]\n      State:   CrashLoopBackOff\n" in shown


@pytest.mark.parametrize("tokens", [300, 900, 2000])
def test_the_counts_of_a_tree_add_up(tokens):
    *rows, marker, _ = fitted(dependencies("cargo"), "deps", tokens=tokens).splitlines()
    counts = [int(match[1]) for row in rows if (match := re.search(r"\[(?:\+|\.\.\. )(\d+)", row))]
    assert marker.startswith(f"[... {sum(counts)} of 1001 nodes omitted")
    assert sum(counts) + sum("@" in row for row in rows) == 1001
