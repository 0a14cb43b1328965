"""JSON, YAML and XML are shown in breadth before depth: the names of their records, and then the odd ones."""

import base64
import itertools
import json
import random
import re
import shlex
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from support.common import assert_one_line_error, fitted, offcut, raw, real_tokens, seen
from support.truth import Shown

PODS = [{"name": f"web-{n}", "phase": "Running", "restarts": n % 3, "zone": f"z{n % 4}"} for n in range(900)]
PODS[611] = PODS[611] | {"phase": "CrashLoopBackOff"}
PODS[702] = PODS[702] | {"restarts": 4000}
PODS[803] = PODS[803] | {"evicted": True}
FORMS = {
    "indented": json.dumps({"items": PODS, "kind": "List"}, indent=2),
    "minified": json.dumps({"items": PODS, "kind": "List"}, separators=(",", ":")),
    "with a BOM and CRLF": "\ufeff" + json.dumps({"items": PODS}, indent=1).replace("\n", "\r\n"),
    "lines": "".join(f"{json.dumps(pod)}\n" for pod in PODS),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_first_item_the_odd_ones_and_the_length_are_shown(form):
    shown = fitted(FORMS[form], tokens=600)
    assert all(json.dumps(PODS[number]) in shown for number in (0, 611, 702, 803))
    assert f"{900 - shown.count('web-')} of 900 items omitted" in shown


def test_a_key_after_a_long_array_is_shown():
    assert '"kind": "List"' in fitted(FORMS["minified"], tokens=300)


@pytest.mark.parametrize("key", ["items", 'it\'s a "key"', "$(touch x)", "größe"])
def test_a_markers_query_gives_the_first_omitted_item(key):
    shown = seen(offcut("fit", stdin=json.dumps({"data": {key: PODS}}).encode()))
    command = re.search(r"items omitted: offcut (read .*)\]\n", shown)[1]
    first = next(pod for pod in PODS if json.dumps(pod) not in shown)
    assert offcut(*shlex.split(command)).stdout.decode().startswith(f"[\n{json.dumps(first)},\n")


def test_a_log_in_a_string_is_excerpted_as_a_log():
    steps = "".join(f"compiling unit {n}\n" for n in range(2000))
    shown = fitted(json.dumps({"id": 7, "log": f"{steps}db.c:7: error: no table\n{steps}"}))
    assert "\ndb.c:7: error: no table\n" in shown and '"id": 7' in shown


@pytest.mark.parametrize("key", ["failureMessages", "error_message", "FailureReason"])
def test_each_failed_record_has_its_reason_on_its_line(key):
    jobs = [{"name": f"job-{n}", "status": "done", key: [], "notes": "slow " * 60} for n in range(200)]
    for n in range(0, 200, 40):
        jobs[n] |= {"status": "failed", key: [f"Disk {n} is full, so nothing more can be written to it."]}
    shown = fitted(json.dumps(jobs), tokens=800)
    assert all(re.search(rf"\n{n} \| job-{n} \| .*Disk {n} is full", shown) for n in range(0, 200, 40))


FINDINGS = [{"file": f"m{n}.py", "severity": "LOW", "code": "assert all(items)", "line": n} for n in range(300)]
FINDINGS[222] |= {"severity": "HIGH", "code": "run(text, shell=True)"}


def test_the_findings_of_a_scanner_that_fails_are_a_document_in_yaml_too():
    document = {"errors": [], "results": FINDINGS}
    shown = Shown(yaml.safe_dump(document), "scan", 1, tokens=600, document=document).text
    assert "[... by severity: 299 LOW, 1 HIGH]" in shown and "m222.py" in shown and "by code" not in shown


@pytest.mark.parametrize("complaint", ["Error: no such chart", "Refused by the server (403): not your namespace"])
@pytest.mark.parametrize(
    "text",
    [yaml.safe_dump(FINDINGS), yaml.safe_dump({"results": FINDINGS}), yaml.safe_dump_all({"x": f} for f in FINDINGS)],
    ids=["a list", "an object", "several documents"],
)
def test_a_complaint_after_the_yaml_of_a_failed_command_is_shown_and_is_in_no_record(text, complaint):
    what, why = map(re.escape, complaint.split(": "))
    assert re.search(rf'\n(?: ")?{what}"?: "?{why}"?\n', fitted(f"{text}{complaint}\n", "scan", 1, tokens=500))


def test_base64_is_a_size():
    image = base64.b64encode(random.Random(0).randbytes(30_000)).decode()
    assert '"image": "[... base64 of 30000 bytes]"' in fitted(json.dumps({"image": image, "width": 3}))


def test_numbers_stay_as_they_were_written():
    text = '{"big": 123456789012345678901234567890, "price": 1.10, "tiny": 1E-400, "items": ' + json.dumps(PODS) + "}"
    assert '"big": 123456789012345678901234567890,\n "price": 1.10,\n "tiny": 1E-400,' in fitted(text)


def test_an_intent_finds_an_ordinary_item():
    pods = [*PODS[:450], PODS[450] | {"name": "billing-450"}, *PODS[451:]]
    assert "billing-450" in fitted(json.dumps(pods), intent="the billing pod", tokens=400)


@pytest.mark.parametrize(
    "text", [FORMS["indented"][:-30] + "}", '{"a":' * 50_000 + "1" + "}" * 50_000], ids=["broken", "deep"]
)
def test_what_cannot_be_parsed_is_read_from_the_top(text):
    assert fitted(text).startswith(text[:200])


LEAVES = st.none() | st.booleans() | st.integers() | st.text(max_size=300)


@settings(max_examples=40)
@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)), st.integers(300, 900))
def test_any_document_is_reformatted_within_the_budget(value, tokens):
    assert "JSON, reformatted" in fitted(json.dumps({"value": value, "rest": [value, *PODS]}), tokens=tokens)


@pytest.mark.parametrize(("digits", "said"), [(5, "shown;"), (200, "shown;"), (900, "shown in part;")])
def test_the_notice_says_in_part_only_if_a_number_was_cut(digits, said):
    lines = [f'{{"id": {n},{" " * 400}"n": {"7" * (1 if n else digits)}}}\n' for n in range(30)]
    assert f"JSON, reformatted; 30 of 30 lines {said}" in fitted("".join(lines), tokens=1000)


# Lists of records, in each format.

APPS = ["cart", "catalog", "gateway", "ledger", "mailer", "search"]


def pod(number):
    is_bad = number == 17
    state = (
        {"waiting": {"reason": "CrashLoopBackOff"}} if is_bad else {"running": {"since": f"2025-03-01T08:{number:02}"}}
    )
    return {
        "kind": "Pod",
        "metadata": {"uid": f"{number * 7919**7:032x}", "name": f"{APPS[number // 5]}-{number % 5}", "space": "shop"},
        "spec": {"node": f"node-{number % 3}", "notes": f"About pod {number}. " * 20},
        "status": {"containers": [{"name": "main", "restarts": 41 * is_bad, "state": state}], "phase": "Running"},
    }


def as_xml(tag, value):
    if isinstance(value, list):
        return "".join(as_xml(tag, item) for item in value)
    inner = "".join(as_xml(*member) for member in value.items()) if isinstance(value, dict) else escape(str(value))
    return f"<{tag}>{inner}</{tag}>\n"


CLUSTER = {"items": [pod(number) for number in range(30)]}
CLUSTERS = {
    "JSON": json.dumps(CLUSTER, indent=2),
    "JSON with comments": "// All pods.\n" + json.dumps(CLUSTER, indent=2).replace('"shop"', '"shop", /* "a" */'),
    "JSON after headers": f"HTTP/1.1 200 OK\r\nServer: pods\r\n\r\n{json.dumps(CLUSTER)}\ndone in 2 s\n",
    "fenced YAML": f"Found 30 pods:\n```yaml\n{yaml.safe_dump(CLUSTER)}```\n",
    "only a fence": f"```yaml\n{yaml.safe_dump(CLUSTER)}```\n",
    "JSON after a warning": f"warning: old client\nhint: update it\n{json.dumps(CLUSTER, indent=1)}",
    "JSON in pages": json.dumps(CLUSTER) + '{"items": []}',
    "YAML": yaml.safe_dump(CLUSTER),
    "YAML as Windows saves it": "\ufeff" + yaml.safe_dump(CLUSTER).replace("\n", "\r\n"),
    "YAML documents": yaml.safe_dump_all(CLUSTER["items"]),
    "XML": '<?xml version="1.0" encoding="UTF-16"?>\n' + as_xml("cluster", CLUSTER),
}


@pytest.mark.parametrize("command", ["tool", "cat pods.txt"])
@pytest.mark.parametrize("form", CLUSTERS)
def test_every_record_is_named_and_the_odd_one_has_its_name_on_its_line(form, command):
    shown = fitted(CLUSTERS[form], command)
    assert all(each["metadata"]["name"] in shown for each in CLUSTER["items"])
    assert re.search(r'\n17 \| ledger-2 \| .*"CrashLoopBackOff".*restarts: "?41', shown)
    assert re.search(r'\[\.\.\. all 30 have .*kind: "Pod"', shown)


@pytest.mark.parametrize("form", CLUSTERS)
def test_each_marker_has_a_query_that_works(form):
    shown = seen(offcut("fit", stdin=CLUSTERS[form].encode()))
    markers = re.findall(r"\[\.\.\. [^\n]*(?:omitted|in full)(.*)\]\n", shown)
    assert markers
    for marker in markers:
        if not marker.startswith(" ..."):
            answer = offcut("read", "last", *shlex.split(marker[marker.index("--query") :]))
            assert answer.returncode == 0 and answer.stdout.strip() not in (b"null", b"[]", b"")


@pytest.mark.parametrize("line", ["HTTP/1.1 200 OK", "done in 2 s"])
def test_the_lines_around_a_document_are_shown(line):
    assert f"{line}\n" in fitted(CLUSTERS["JSON after headers"])


@pytest.mark.parametrize("status", [0, 1])
def test_a_traceback_after_a_log_in_json_is_shown(status):
    log = "".join(json.dumps({"level": "info", "msg": f"served {number}"}) + "\n" for number in range(900))
    frames = "".join(f'  File "app.py", line {number}, in step{number}\n    step()\n' for number in range(20))
    shown = fitted(f"starting\n{log}Traceback (most recent call last):\n{frames}KeyError: 'price'\n", "./serve", status)
    assert "in step19\n" in shown and "\nKeyError: 'price'\n" in shown


def test_the_notice_says_that_comments_are_left_out():
    assert "JSON, reformatted without comments" in fitted(CLUSTERS["JSON with comments"])
    assert "YAML, as JSON without comments" in fitted(f"# All pods.\n{CLUSTERS['YAML']}")
    assert "YAML, as JSON;" in fitted(CLUSTERS["YAML"].replace("About", "a#b"))


def tickets(count):
    topics = itertools.cycle(["Export is slow", "Login drops accents", "Search needs paging"])
    return [
        {
            "self": f"https://tracker.example/issue/{41000 + number}",
            "key": f"SHOP-{number}",
            "fields": {"body": "Open the page. " * 40, "summary": f"{topic} {number}", "votes": number * 37 % 101},
        }
        for number, topic in zip(range(count), topics, strict=False)
    ]


def test_a_record_that_has_a_number_for_a_name_also_has_its_title_and_no_link():
    shown = fitted(json.dumps({"issues": tickets(60)}), tokens=1200)
    assert all(f"| {each['key']} | {each['fields']['summary']}" in shown for each in tickets(60))
    assert shown.count("https://") <= 1


def test_a_field_that_the_call_asks_for_becomes_a_column():
    shown = fitted(json.dumps({"issues": tickets(100)}), intent='search ["votes"]')
    assert "100 of 100 items as # | key | fields.votes]" in shown


def test_where_not_all_titles_fit_the_first_records_have_theirs_and_the_rest_their_names():
    shown = Shown(json.dumps({"issues": tickets(100)}), tokens=1200).text
    assert re.search(r"\n\[\.\.\. \d+ more of 100 items as # \| key\]\n", shown)
    assert "\n20 | SHOP-20 | Search needs paging 20\n" in shown and ", SHOP-99\n" in shown


def test_names_that_fill_half_the_budget_are_all_shown():
    names = [
        f"{first}-{second}"
        for first in APPS * 5
        for second in ["red", "green", "blue", "dark", "pale", "soft", "warm", "cold"]
    ]
    names = [f"{name}{'s' * (number // 48)}" for number, name in enumerate(names)]
    shown = fitted(
        json.dumps({name: {"about": "Text. " * 50} for name in names}), tokens=2 * real_tokens(" ".join(names))
    )
    assert set(names) <= set(re.findall(r"[\w-]+", shown))


def test_an_odd_record_far_down_a_long_list_has_its_name():
    records = [
        {"name": f"job-{number}", "result": "failed" if number == 11_111 else "done"} for number in range(12_000)
    ]
    shown = fitted(json.dumps(records))
    assert json.dumps(records[11_111]) in shown and "[... all " not in shown and "[... by " not in shown


def test_a_linters_findings_are_records_although_it_has_failed():
    findings = [{"file": f"a{number}.py", "code": "F821" if number == 60 else "F401"} for number in range(900)]
    assert json.dumps(findings[60]) in fitted("".join(f"{json.dumps(each)}\n" for each in findings), "lint", 1)


def test_json_in_a_string_is_shown_as_records_with_no_query_of_its_own():
    shown = fitted(json.dumps({"content": [{"type": "text", "text": json.dumps(CLUSTER)}]}))
    assert "\n17 | ledger-2 | " in shown and re.findall(r"--query (\S+)\]\n", shown) == ["'content[0].text'"]


def test_a_key_of_trouble_that_all_records_have_marks_none_as_odd():
    files = [{"name": f"f{n}.js", "error": {"message": f"f{n} is unused", "about": "Text. " * 50}} for n in range(60)]
    assert "unlike the rest" not in fitted(json.dumps(files))
    files = [
        each | {"error": each["error"] if each["name"] == "f40.js" else {}, "log": "Text. " * 50} for each in files
    ]
    assert '\n40 | f40.js | error.message: "f40 is unused"\n' in fitted(json.dumps(files))


def test_results_come_before_a_longer_catalogue():
    rules = [{"id": f"rule-{number}", "help": "Text. " * 50} for number in range(400)]
    results = [{"rule": f"found-{number}", "message": {"text": "Mend it. " * 30}} for number in range(9)]
    shown = fitted(json.dumps({"rules": rules, "results": results}), tokens=600)
    assert all(each["rule"] in shown for each in results)


def test_a_record_with_a_title_also_has_its_own_identifier():
    issues = [
        {"number": 900 + n, "user": {"id": n}, "title": f"Mend part {n}", "body": "Text. " * 90} for n in range(40)
    ]
    assert "\n39 | Mend part 39 | 939\n" in fitted(json.dumps(issues), tokens=800)


def test_a_tag_names_a_record():
    def instance(number):
        tags = [{"Key": "env", "Value": "prod"}, {"Key": "Name", "Value": f"web-{number}"}]
        return {"Tags": tags[:: (-1) ** number], "Notes": "Text. " * 90}

    assert ", web-38, web-39\n" in fitted(json.dumps([instance(number) for number in range(40)]))


def test_an_intent_finds_a_record_by_its_number():
    assert '"key": "SHOP-612"' in fitted(json.dumps(tickets(900)), intent="get issue 612", tokens=600)


def test_where_no_query_works_a_marker_gives_the_lines_of_its_value():
    Path("pods").write_text(CLUSTERS["YAML"])
    shown = seen(offcut("run", "-c", "seq 3; cat pods; seq 3"))
    lines = re.search(r"any item in full: .*(--lines \S+)\]", shown)[1]
    assert yaml.safe_load(raw("last", *lines.split()))[0] in CLUSTER["items"]


def test_the_only_document_of_a_chain_can_be_queried():
    Path("pods").write_text(CLUSTERS["YAML"])
    shown = seen(offcut("run", "-c", "cat pods; ls pods >&2"))
    query = re.search(r"any item in full: .*(--query \S+)\]\n", shown)[1]
    assert json.loads(raw("last", *shlex.split(query))) in CLUSTER["items"]


# Files that people write.


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("cat pods.yaml", CLUSTERS["YAML"].replace("  spec:\n", "  # Where it runs.\n  spec:\n")),
        ("sed -n 1,900p pods.yaml", CLUSTERS["YAML"]),
        ("kubectl get pods -o yaml | grep -v uid", CLUSTERS["YAML"]),
        ("cat app.yaml", "".join(f"part{n}:\n" + "".join(f"  k{n}{m}: {m}\n" for m in range(400)) for n in range(3))),
        ("cat pods.py", CLUSTERS["XML"]),
    ],
    ids=["comments", "a range", "picked lines", "settings", "another language"],
)
def test_a_file_to_edit_and_picked_lines_keep_their_lines(command, text):
    assert Shown(text, command).is_plain


@pytest.mark.parametrize("name", ["pods.yaml", "pods.xml"])
def test_a_file_of_data_gets_the_view(name):
    assert "30 of 30 items" in fitted(CLUSTERS[name[5:].upper()], f"cat {name}")


# What is not understood.

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1}\n  - *a{n}\n  - *a{n}\n" for n in range(400))
ENTITIES = '<!ENTITY e0 "x">' + "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(40))
REFUSED = {
    "aliases": (BOMB, "over 500000 parts"),
    "deep aliases": ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1}\n  - *a{n}\n" for n in range(900)), "200 deep"),
    "a circle": ("all: &all\n" + "  - *all\n" * 3000, "no finished anchor"),
    "deep YAML": ("a:\n" + "  - [\n" + "    [\n" * 9000, "200 deep"),
    "a key twice": (CLUSTERS["YAML"] * 2, "twice"),
    "broken YAML": (CLUSTERS["YAML"] + "oops: [\n", "YAML"),
    "entities": (f"<!DOCTYPE a [{ENTITIES}]>\n<a>\n" + "<b>&e40;</b>\n" * 2000 + "</a>\n", "entity"),
    "a file": ('<!DOCTYPE a [<!ENTITY e SYSTEM "secret">]>\n<a>\n' + "<b>&e;</b>\n" * 2000 + "</a>\n", "entity"),
    "deep XML": ("<a>\n" * 9000 + "</a>\n" * 9000, "200 deep"),
    "broken XML": (CLUSTERS["XML"][:-30] + "\n", "XML"),
    "deep HTML": ("<html>\n" + "<div>text\n" * 9000, "HTML"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_broken_or_past_a_limit_has_plain_lines_and_no_query(name):
    text, cause = REFUSED[name]
    assert Shown(text).is_plain
    offcut("fit", stdin=text.encode())
    assert_one_line_error(offcut("read", "last", "--query", "@"), 2, cause, "--grep")


def test_a_tag_is_kept_and_never_run():
    text = CLUSTERS["YAML"] + "run: !!python/object/apply:os.system [touch ran]\nbucket: !Ref Logs\n"
    shown = seen(offcut("fit", stdin=text.encode()))
    assert '"run": ["touch ran"]' in shown and '"bucket": {"!Ref": "Logs"}' in shown and not Path("ran").exists()


# Secrets.


def test_a_secret_that_markup_has_spelled_in_another_way_is_masked():
    text = CLUSTERS["XML"].replace("<cluster>", "<cluster><note>tr0ub&#52;dor&amp;3x</note>")
    Path(".offcut.toml").write_text("mask_secrets = true\n")
    env = {"DB_PASSWORD": "tr0ub4dor&3x"}
    for done in offcut("fit", stdin=text.encode(), env=env), offcut("read", "last", "--query", "cluster.note", env=env):
        assert "[masked:env-DB_PASSWORD:" in seen(done) and "tr0ub4" not in seen(done)


def test_the_marker_of_a_secret_stays_a_text_in_yaml():
    Path(".offcut.toml").write_text("mask_secrets = true\n")
    env = {"DB_PASSWORD": "tr0ub4dor3x"}
    shown = seen(offcut("fit", stdin=f"login: tr0ub4dor3x at db\n{CLUSTERS['YAML']}".encode(), env=env))
    assert re.search(r'"login": "\[masked:env-DB_PASSWORD:\w+\] at db"', shown)
