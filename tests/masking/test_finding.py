"""What is taken for a secret, and what is not."""

import base64
import contextlib
import json
import re
import runpy
import urllib.parse

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from offcut.delivery import Channel, SecretMasker
from offcut.delivery._secrets import shapes
from offcut.delivery._secrets.signs import LOGIN_WORDS, may_hold_a_secret, may_hold_any_secret, may_match
from offcut.scopes import UsageError
from support.common import PROJECT, bash
from support.planted import MARKER, TOKEN, generated, key_block

RANDOM = generated(32)


def masked(text, env=None, patterns=(), key=b"key"):
    return Channel(line_filter=SecretMasker(key, env or {}, patterns)).filtered(text)


def starred(text, **options):
    return MARKER.sub("*", masked(text, **options))


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD=«swordfish»",
        "export API_KEY='«a1b2c3d4e5»' && run",
        "password: «c0rrect-horse»  # the admin's",
        "password = «swordfish»",
        '{"clientSecret": "«with a \\" in it»", "id": 7}',
        '"{\\"password\\": \\"«hunter22»\\"}"',
        "<password>«hunter22»</password>",
        "define('DB_PASSWORD', '«hunter22»');",
        'const apiKey: string = "«a1b2c3d4e5»";',
        "- name: DB_PASSWORD\n  value: «hunter22»",
        "Server=db;Password=«hunter22»;Database=x",
        f"GET /x?access_token=«{RANDOM}»&page=2",
        "serve --password «hunter22» --port 80",
        "mysql -u root -p«hunter22» shop",
        "curl -u me:«hunter22» localhost",
        "redis://:«p@ss/word»@cache:6379/0",
        f"https://«{RANDOM}»@git.test/x.git",
        "> Authorization: Basic «bWU6aHVudGVyMjI=»",
        f"Cookie: theme=dark; sid=«{RANDOM}»",
        f"//registry.test/:_authToken=«{RANDOM}»",
        "db.test:5432:app:me:«hunter22»",
        "Command '['serve', '--password', '«hunter22»']' failed",
        """sh -c 'PGPASSWORD='"'"'«hunter22»'"'"' psql'""",
        '{"cmd": "curl -u \\"me:«hunter22»\\" localhost"}',
        "d.yaml:7:  - name: DB_PASSWORD\nd.yaml-8-    value: «hunter22»",
        "     7\t- name: DB_PASSWORD\n     8\t  value: «hunter22»",
        '{"Value": "«hunter22»", "Name": "DB_PASSWORD"}',
        "password: |\n  «two words»",
        "machine git.test login me password «hunter22»",
        f"a\\n«{TOKEN}»\\n",
        f"\x1b[31m«{TOKEN[:9]}\x1b[0m{TOKEN[9:]}» found",
        '\x1b[34m"password"\x1b[0m: \x1b[32m"«hunter22»"\x1b[0m',
        f"TOKEN=«{generated(900)}» next",
    ],
    ids=lambda line: line[:24],
)
def test_just_the_secret_is_masked_and_only_once(line):
    text, before, after = line.replace("«", "").replace("»", ""), line.partition("«")[0], line.partition("»")[2]
    assert starred(text) == f"{before}*{after}" and masked(masked(text)) == masked(text)


@pytest.mark.parametrize(
    "line",
    [
        "def log_in(user, password=None):",
        "def log_in(password: str, token: OAuthToken) -> None:",
        'password = request.form["password"]',
        "def f(token: OAuth2Token, credentials: OAuth2Credentials):",
        'const token = base64Token; auth_token = b64encode(f"{user}")',
        'type={show ? "password" : "text"}',
        'TOKEN_PATTERN = "[a-z]+[0-9]*x"; "@octokit/auth-token": "^4.10.12"',
        "arn:aws:secretsmanager:eu:1:secret:prod/db-AbCdEf",
        "find /var/lib/mysql -print; docker run --name mysql -p3306:3306 http://localhost:3000?to=me@x.test",
        '{"msg":"user login failed password expired","user":"me"}',
        "token = self.tokens.next()",
        "secret = base64.b64decode(secret[6:])",
        "connect(password=password, api_key=settings.API_KEY)",
        'print("Password: " + name + "!")',
        '"password": "Enter your password"',
        "PASSWORD=${DB_PASSWORD} TOKEN=$TOKEN SECRET=****** KEY=[secure]",
        "password: {{ .Values.password }}",
        '{"max_tokens": 4096, "password": 123456, "token": null}',
        f'"next_page_token": "{RANDOM}"',
        "PASSWORD_FILE=/run/secrets/db PWD=/home/me/w0rk",
        "--- PASS: TestLinks/Your_1st_Go (0.00s)",
        "Setting up libsecret-1-0:amd64 (0.16-0)",
        f"Cache restored from key: go-mod-{generated(64, alphabet='0123456789abcdef')}",
        f"{generated(64, alphabet='0123456789abcdef')}",
        "SyntaxError: Unexpected token: a1b2c3d4e5",
        "http://localhost:8080/a@b git@git.test:me/x.git",
        "pip install sk-learn-with-a-rather-long-name",
        'if line == "-----BEGIN PRIVATE KEY-----":\n    return found\n',
        key_block(label="CERTIFICATE"),
    ],
    ids=lambda line: line[:24],
)
def test_code_prose_and_stand_ins_are_left(line):
    assert masked(line) == line


@pytest.mark.parametrize("lead", ["", "+", "    ", "    12\t", "keys/a.pem:12:", "2026-01-02T03:04:05Z "])
@pytest.mark.parametrize(("width", "end"), [(64, "\n"), (70, "\n"), (64, "\r\n")])
def test_any_run_of_a_keys_lines_is_masked_and_stays_as_many_lines(lead, width, end):
    lines = key_block(width=width).split("\n")
    for first in range(len(lines) - 1):
        for last in range(first + 2, len(lines) + 1):
            shown = starred("".join(lead + line + end for line in lines[first:last]))
            assert shown == "".join(lead + (line if "-----" in line else "*") + end for line in lines[first:last])


@pytest.mark.parametrize(
    "form",
    [
        *("'{}\\n',", '  "{}\\n" +', '{{"log":"{}\\n","stream":"stdout"}}', '{{"msg":"{}","level":"info"}}'),
        *("{}$", "{}^M$", "\u2502 {} \u2502"),
    ],
)
def test_a_key_with_something_around_each_line(form):
    lines = key_block(size=1201).split("\n")
    assert starred("\n".join(map(form.format, lines))) == "\n".join(
        form.format(line if "-" in line else "*") for line in lines
    )


@pytest.mark.parametrize("width", [20, 64, 76])
def test_a_key_in_a_string_gets_one_marker_and_stays_json(width):
    key = key_block(width=width)
    begin, *_, end = key.split("\n")
    assert json.loads(starred(json.dumps({"pem": key + "\n"}))) == {"pem": f"{begin}\n*\n{end}\n"}
    assert starred(key.replace("\n", " ")) == f"{begin} * {end}"


@pytest.mark.parametrize("value", ["made-up-77", "p@ss wörd/+&1", generated(90)])
def test_a_variables_value_is_masked_however_it_is_encoded(value):
    env = {"MY_SERVICE_TOKEN": value}
    for spelling in (
        value,
        urllib.parse.quote(value),
        urllib.parse.quote(value, ""),
        urllib.parse.quote_plus(value),
        json.dumps(value)[1:-1],
    ):
        assert starred(f"a {spelling} b", env=env) == "a * b"
    for before in ("", "a", "ab", "user:"):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            assert len(starred(encode(f"{before}{value}\n".encode()).decode(), env=env)) <= 2 * len(before) + 1
    assert set(starred(base64.encodebytes(value.encode()).decode(), env=env)) == {"*", "\n"}


def test_a_variables_value_is_masked_however_it_is_quoted():
    value = "pa$$ w\\örd/&'\"9"
    script = 'export -p | grep -o "MY_TOKEN=.*"; printf "%q\n" "$MY_TOKEN"'
    by_bash = bash(script, env={"MY_TOKEN": value, "LC_ALL": "C.UTF-8"}, text=True).stdout
    in_json = json.dumps(value)
    texts = [repr(value), json.dumps(in_json), in_json.replace("&", "\\u0026"), in_json.replace("/", "\\/")]
    shown = starred(by_bash + "\n".join(texts), env={"MY_TOKEN": value})
    assert shown.split() == ['MY_TOKEN="*"', "*", "'*'", '"\\"*\\""', '"*"', '"*"']


def test_other_variables_are_left():
    env = {"PWD": "/home/me", "TOKEN_FILE": "made-up-1", "A_SECRET": "true", "DB_PASSWORD": "postgres", "X": "made-up"}
    env |= {"GOOGLE_APPLICATION_CREDENTIALS": "/etc/a.json", "MAX_TOKENS": "1000000", "GIT_AUTHOR_NAME": "Made Up"}
    env |= {"TLS_KEY": "certs/a.key", "SECRET_REGION": "us-east-1", "ACCESS_TOKEN_EXPIRE_MINUTES": "525600"}
    env |= {"AIRFLOW_PASSWORD": "airflow"}
    assert masked("from shopapp", env={"DATABASE_URL": "postgres://shopapp:shopapp@db/"}) == "from shopapp"
    assert masked(text := " ".join(env.values()), env=env) == text


@pytest.mark.parametrize(
    "line",
    [
        f"use «{TOKEN}»",
        f"«AQ.Ab8RN6{generated(44)}» «cfut_{generated(48)}» «glagent-{generated(50)}» «GR1348941{generated(20)}»",
        "postgres://me:«hunter22»@db/x jdbc:postgresql://db/x?user=me&password=«hunter22»&ssl=1",
        f'A_SECRET=«{RANDOM}»\rB_KEY=«{RANDOM}»  \nexport C_TOKEN="«{RANDOM}»" # ours\n  "D_PASSWORD=«{RANDOM}»",',
        key_block().replace("\n", "»\n«").replace("»", "", 1).replace("«-----END", "-----END"),
        f'aws_secret_access_key = «{generated(40)}»\n"SecretAccessKey": "«{generated(40)}»"',
        f"AccountName=assets;AccountKey=«{generated(86)}==»;EndpointSuffix=x",
        f"https://b.test/a?X-Amz-Credential=AKIA{generated(16).upper()}%2F2026&X-Amz-Signature={RANDOM}",
        'password = "hunter22"',
        "DB_PASSWORD=hunter22",
        f"Authorization: Bearer {RANDOM}; Cookie: sid={RANDOM}",
        f'{{"access_token": "eyJ{generated(20)}.eyJ{generated(60)}.{generated(43)}"}}',
        f"SESSION_TOKEN={RANDOM}",
        f"sha256 {key_block().split()[4]}",
        f"++ API_KEY=«{RANDOM}»\n+ curl -H 'X-Api-Key: «{RANDOM}»'",
        f'{{"Env":["API_KEY=«{RANDOM}»","A=1"],"out":"A=1\\nB_TOKEN=\\"«{RANDOM}a»\\"\\n"}}',
        f"docker run -e API_KEY=«{RANDOM}» image; B_KEY=«{RANDOM}a»; run(1, C_KEY=make_key(v2x9q8z7))",
        f'{{"out": "a \\u001b[32m«{TOKEN}»\\u001b[0m\\u0000«{TOKEN}»"}} \'\\x1b[1m«{TOKEN}»\\xa0«{TOKEN}»\'',
        "smtp://bob@corp.test:«s3cr3tPw»@mail.test:587 mongodb://app:«%23Secret1»@h/x",
        'postgresql://app:«s3cr3tPw»@/shop?host=/run {"u":"postgres:\\/\\/app:«s3cr3tPw»@db\\/x"}',
        "docker://node:20-alpine@sha256:00 http://localhost:$PORT/users/bob@a.test http://localhost:{port}/@me",
        "1,https://a.test:8443,bob@a.test file://C:/x/node_modules/@types git+ssh://git@a.test:me/x.git@v1",
        "amqp://guest:guest@localhost",
        f"client-key-data: «{base64.b64encode(key_block().encode()).decode()}»",
        f"certificate-data: {base64.b64encode(key_block(label='CERTIFICATE').encode()).decode()}",
    ],
    ids=lambda line: line[:24],
)
def test_the_default_masks_only_what_is_certain(line):
    channel = Channel(line_filter=SecretMasker(b"key", {}, only_certain=True))
    assert MARKER.sub("*", channel.filtered(re.sub("[«»]", "", line))) == re.sub("«.*?»", "*", line)


@pytest.mark.parametrize(
    "text",
    [
        "password: «correct horse battery staple»\n",
        "PASSPHRASE=«correct horse battery staple»\n",
        "id,name,password\n1,ann,«hunter22»\n2,bob,«swordfish»\n",
        "     1\tname,pass\n     2\tann,«hunter22»\n",
        "users.csv:1:name,password\nusers.csv:2:ann,«hunter22»\n",
        "name, password\rann, «hunter22»\r\nbob,«swordfish»\n\n,\ncy,«0pen-sesame»\n",
        "connect(\n    user, password,\n    host, port8080,\n)\n",
        "name\tpassword\nann\t«hunter22»\n",
        "NAME   PASSWORD\nann    «hunter22»\n",
        "     7\t        pass\n     8\t    return found(7)\n",
        "a.py:7:        pass\na.py:9:    return found(7)\n",
        "ok  \texample.test/a/token\t0.1s\nok  \texample.test/a/b64\t0.2s\n",
        "type User struct {\n\tPassword  string\n\tEmail2    string\n}\n",
        " id | password\n----+----------\n  1 | «hunter22»\n(1 row)\n",
        "+----+----------+\n| id | password |\n+----+----------+\n|  1 | «hunter22» |\n+----+----------+\n",
    ],
)
def test_full_masking_takes_whole_passphrases_and_columns_but_not_code(text):
    assert starred(re.sub("[«»]", "", text)) == re.sub("«.*?»", "*", text)


SAMPLES = list(runpy.run_path(PROJECT / "benchmarks/made_up_secrets.py")["made_up_secrets"](seed=3, each=2))
VALUES = ["made-up-77", "p@ss wörd/+&1", f"two lines\n{RANDOM}", "redis://:hunter22@cache"]
SPELLINGS = [str, urllib.parse.quote, json.dumps, lambda text: base64.b64encode(text.encode()).decode()]


@settings(max_examples=300)
@given(
    st.sampled_from([*(sample.text for sample in SAMPLES), *VALUES, *key_block().split("\n", 3), "hunter22"]),
    st.sampled_from(SPELLINGS),
    st.dictionaries(st.sampled_from(["A_TOKEN", "db_password", "CACHE_URL", "PLAIN"]), st.sampled_from(VALUES)),
)
def test_the_quick_look_misses_nothing_that_the_default_masks(text, spelled, env):
    assert may_hold_a_secret(spelled(text), env) or not SecretMasker(b"", env, only_certain=True)(spelled(text))


@settings(max_examples=500)
@given(
    st.sampled_from([*(sample.text for sample in SAMPLES), *VALUES, "PA\u017fSWORD=hunter22", "S\u0130G=a1b2c3d4e5f6"]),
    st.sampled_from([*SPELLINGS, str.upper, str.lower]),
)
def test_the_wider_look_misses_nothing_that_full_masking_finds(text, spelled):
    assert may_hold_any_secret(spelled(text), {}) or not SecretMasker(b"", {})(spelled(text))


def test_the_wider_look_knows_the_word_of_every_login():
    assert {word for word, _ in (*shapes._PASSWORDS, *shapes._TOKENS)} == set(LOGIN_WORDS)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"ab_-?*+|.", "{0}", "(?i)", "(b)", "[ab]", r"\w"]), max_size=5), st.text("abAB_-"))
def test_an_owners_pattern_is_passed_over_only_where_it_cannot_match(parts, text):
    with contextlib.suppress(regex.error):
        assert may_match(pattern := "".join(parts), text) or not regex.search(pattern, text)


def test_markers_name_the_kind_are_equal_for_equal_secrets_and_depend_on_the_key():
    text = f"password=hunter22 x://u:hunter22@h password=hunter23 {TOKEN} token={TOKEN}"
    first, same, other, token, same_token = MARKER.findall(masked(text))
    assert first == same != other and token == same_token and token.startswith("[masked:github-token:")
    assert first not in masked(text, key=b"another")


def test_the_owners_patterns():
    patterns = ["acme_[0-9]+", "PIN (?P<secret>[0-9]+)", "(?i)x|[0-9a-f]{8}"]
    assert starred("acme_12, PIN 3456, X", patterns=patterns) == "*, PIN *, *"
    assert masked(once := masked("acme_12", patterns=patterns), patterns=patterns) == once
    with pytest.raises(UsageError, match="takes too long"):
        masked("a" * 5000 + "!", patterns=["(a|aa)+$"])


def test_the_made_up_set():
    samples = list(runpy.run_path(PROJECT / "benchmarks/made_up_secrets.py")["made_up_secrets"](seed=7, each=5))
    missed = [sample for sample in samples if sample.secret[-12:] in masked(sample.text)]
    among_more = masked("\n".join(sample.text for sample in samples))
    missed += [sample for sample in samples if sample.secret[-12:] in among_more]
    assert len({sample.format for sample in samples}) >= 30 and len(missed) <= len(samples) * 0.02
