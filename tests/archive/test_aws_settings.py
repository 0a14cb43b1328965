"""The S3 archive finds credentials, the region and the endpoint as AWS's own tools do, but never asks the user.

Every service is a mock on loopback. The URLs of AWS's own hosts are only signed, and never requested.
"""

import base64
import fcntl
import hashlib
import json
import os
import select
import subprocess
import termios
from datetime import timedelta
from pathlib import Path

import obstore
import pytest
from awscrt.crypto import EC, ECExportFormat, ECType
from botocore.credentials import create_credential_resolver
from botocore.session import Session
from botocore.utils import JSONFileCache

from offcut.delivery._store.archive.aws import PlainSettings
from offcut.delivery._store.archive.aws_session import SessionSettings
from offcut.delivery._store.archive.protocol import map_in_threads
from offcut.delivery._store.archive.s3 import S3Archive
from offcut.delivery._store.archive.s3_client import S3Client
from support.common import OFFCUT, assert_one_line_error, imported_by, numbers, offcut, raw, reference, seen, sh
from support.ports import free_port
from support.s3_servers import BUCKET, MockAws

URL = f"s3://{BUCKET}/p"
KEYS = {"AWS_ACCESS_KEY_ID": "variable", "AWS_SECRET_ACCESS_KEY": "made-up"}
KEY_LINES = "aws_access_key_id = file\naws_secret_access_key = made-up\n"
ARN = "arn:aws:iam::000000000000:role/work"
ROLE = f"[default]\nrole_arn = {ARN}\n"
ROLE_FROM_KEYS = f"[profile base]\n{KEY_LINES}{ROLE}source_profile = base\n"
MFA = f"{ROLE_FROM_KEYS}mfa_serial = arn:aws:iam::000000000000:mfa/me\n"
PROCESS = "credential_process = sh helper\n"
PRINT_KEYS = """echo '{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "made-up"}'"""
SSO = "[default]\nsso_session = team\nsso_account_id = 0\nsso_role_name = work\n"
SSO += "[sso-session team]\nsso_region = eu-west-1\nsso_start_url = https://sso.invalid\n"
SSO_TOKEN = json.dumps({"accessToken": "made-up", "expiresAt": "2999-01-01T00:00:00Z"})
LOGIN = "[default]\nlogin_session = me\nregion = eu-west-1\n"
CONFIG, CLI_CACHE = "~/.aws/config", "~/.aws/cli/cache"
CONTAINER = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "{url}/container"}
CONTAINER_WITH_TOKEN = CONTAINER | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "made-up-token"}
INSTANCE = {"AWS_EC2_METADATA_DISABLED": "false"}


@pytest.fixture(autouse=True)
def aws(monkeypatch):
    with MockAws() as mock:
        for name in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT"):
            monkeypatch.setenv(name, mock.url)
        # Should a request for one of AWS's hosts slip through, it ends at the mock, which is no proxy.
        monkeypatch.setenv("https_proxy", mock.url)
        monkeypatch.setenv("HTTPS_PROXY", mock.url)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("BOTO_CONFIG", "boto.cfg")
        monkeypatch.setenv("OFFCUT_ARCHIVE", URL)
        yield mock


@pytest.fixture
def given(aws, monkeypatch):
    """Sets variables, whose names are in capitals, and writes files."""

    def apply(settings):
        for name, value in settings.items():
            if value is None:
                monkeypatch.delenv(name)
            elif name.isupper():
                monkeypatch.setenv(name, value.format(url=aws.url))
            else:
                (path := Path(name).expanduser()).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(value)

    return apply


def lapsed_login():
    """What `aws login` leaves, once its first keys have expired."""
    der = EC.new_generate(ECType.P_256).export_key(ECExportFormat.SEC1)
    keys = dict.fromkeys(["accessKeyId", "secretAccessKey", "sessionToken", "accountId"], "lapsed")
    token = {"accessToken": keys | {"expiresAt": "2020-01-01T00:00:00Z"}, "refreshToken": "made-up", "clientId": "me"}
    path = f"~/.aws/login/cache/{hashlib.sha256(b'me').hexdigest()}.json"
    return {CONFIG: LOGIN, path: json.dumps(token | {"dpopKey": base64.b64encode(der).decode()})}


SOURCES = {
    "container-role": (CONTAINER_WITH_TOKEN, "container-1"),
    "container-role, token file": (
        CONTAINER | {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "token", "token": "made-up-token"},
        "container-1",
    ),
    "env": (KEYS | {CONFIG: f"[default]\n{KEY_LINES}"}, "variable"),
    "assume-role": ({CONFIG: ROLE_FROM_KEYS}, "AssumeRole-1"),
    "assume-role, from a container": (
        CONTAINER_WITH_TOKEN | {CONFIG: f"{ROLE}credential_source = EcsContainer"},
        "AssumeRole-1",
    ),
    "assume-role-with-web-identity": (
        {"AWS_ROLE_ARN": ARN, "AWS_WEB_IDENTITY_TOKEN_FILE": "token", "token": "made-up"},
        "AssumeRoleWithWebIdentity-1",
    ),
    "sso": ({CONFIG: SSO, f"~/.aws/sso/cache/{hashlib.sha1(b'team').hexdigest()}.json": SSO_TOKEN}, "sso-1"),
    "shared-credentials-file": (
        {"~/.aws/credentials": f"[default]\n{KEY_LINES}", "AWS_SESSION_TOKEN": "stray"},
        "file",
    ),
    "login": (lapsed_login(), "login-1"),
    "custom-process": ({CONFIG: f"[default]\n{PROCESS}", "helper": PRINT_KEYS}, "process"),
    "config-file": ({CONFIG: f"[profile team]\n{KEY_LINES}", "AWS_PROFILE": "team"}, "file"),
    "ec2-credentials-file": (
        {"AWS_CREDENTIAL_FILE": "keys", "keys": "AWSAccessKeyId=file\nAWSSecretKey=made-up"},
        "file",
    ),
    "boto-config": ({"boto.cfg": f"[Credentials]\n{KEY_LINES}"}, "file"),
    "iam-role": (INSTANCE, "instance-1"),
}
"""For each of botocore's providers, the settings that choose it, and the key that it then gives."""


def write(archive=None):
    (archive or S3Archive(URL)).put("key", b"data")


def is_shared(done):
    return bool(reference(done)) and "local" not in seen(done)


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_of_credentials_signs_the_requests(aws, given, source):
    settings, key = SOURCES[source]
    given(settings)
    if source == "sso":  # botocore fixes the folder of its tokens as it is imported.
        assert is_shared(sh("seq 9000"))
    else:
        write()
    assert {signature[:2] for signature in aws.signatures} == {(key, f"token-of-{key}" if aws.issued else None)}


def test_those_are_all_the_sources_that_botocore_has():
    methods = {provider.METHOD for provider in create_credential_resolver(Session()).providers}
    assert methods == {source.partition(",")[0] for source in SOURCES}


def test_the_metadata_service_is_not_asked_if_it_is_disabled(aws):
    with pytest.raises(OSError, match="no AWS credentials: none were found; set AWS_PROFILE"):
        write()
    assert aws.paths == []


HEADER = {"x-amz-bucket-region": "eu-west-1"}
REFUSALS = [
    (301, "<Error><Code>PermanentRedirect</Code></Error>", HEADER),
    (400, "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>", {}),
    (400, "<Error><Code>IllegalLocationConstraintException</Code></Error>", HEADER),
]


@pytest.mark.parametrize("profile", [{}, {CONFIG: "[default]\nregion = us-west-2"}])
@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_bucket_in_another_region_is_found_once(aws, given, refusal, profile):
    given(KEYS | profile)
    aws.region, aws.refusal = "eu-west-1", refusal
    assert list(S3Archive(URL).list("data/")) == []
    archive = S3Archive(URL)
    map_in_threads(write, [archive] * 4)
    assert [signature.region for signature in aws.signatures] == ["eu-west-1"] * 5
    aws.paths.clear()
    write(archive)
    assert len(aws.paths) == 1


@pytest.mark.parametrize("headers", [{}, {"x-amz-bucket-region": "eu-north-1"}, {"x-amz-bucket-region": "a.b/"}])
def test_a_redirect_that_leads_nowhere_says_what_to_set(aws, given, headers):
    given(KEYS)
    aws.region, aws.refusal = "eu-west-1", (301, "", headers)
    with pytest.raises(OSError, match="set AWS_REGION"):
        write()
    assert len(aws.paths) <= 3


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (MFA, "needs an MFA code"),
        (f"[default]\n{PROCESS}", "credential_process of the profile default failed (no code)"),
        (f"[profile base]\n{PROCESS}{ROLE}source_profile = base", "of the profile base failed (no code)"),
    ],
    ids=["mfa", "process", "role from a process"],
)
def test_neither_the_terminal_nor_stdin_is_asked_for_a_code(aws, given, config, cause):
    given({CONFIG: config, "input": "123456\n"})
    given({"helper": f"echo Code: > /dev/tty; read code && {PRINT_KEYS} && exit; echo no code >&2; exit 1"})
    screen, terminal = os.openpty()
    with open(screen, "rb"), open(terminal, "rb"), open("input", "rb") as stdin:
        before = termios.tcgetattr(terminal)
        options = {"stdin": stdin, "capture_output": True, "start_new_session": True, "timeout": 120}
        done = subprocess.run(
            [OFFCUT, "run", "--", "seq", "9000"],
            preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0),
            **options,
        )
        refused = subprocess.run([OFFCUT, "read", "oc_00000000"], **options)  # Without a terminal, getpass reads stdin.
        assert not select.select([screen], [], [], 0)[0] and termios.tcgetattr(terminal) == before
        assert stdin.read() == b"123456\n" and aws.paths == []
    assert "local, since the archive failed" in seen(done) and raw(reference(done)).decode() == numbers(9000)
    assert_one_line_error(refused, 1, cause, "run `aws sts get-caller-identity --profile ")


def sign_in_as_the_cli_does():
    role = create_credential_resolver(Session(), region_name="eu-west-1").get_provider("assume-role")
    role.cache, role._prompter = JSONFileCache(os.path.expanduser(CLI_CACHE)), lambda prompt: "123456"
    return role.load().get_frozen_credentials().access_key


def test_a_running_host_uses_each_mfa_session_that_the_cli_begins(aws, given):
    given({CONFIG: MFA})
    archive = S3Archive(URL)
    for key in ("AssumeRole-1", "AssumeRole-2"):
        with pytest.raises(OSError, match="MFA"):
            write(archive)
        assert sign_in_as_the_cli_does() == key
        write(archive)
        assert aws.signatures[-1].key == key
        # The session ends, in the cache and in the host's memory.
        [entry] = Path(CLI_CACHE).expanduser().iterdir()
        entry.unlink()
        archive._client._settings._credentials._found._expiry_time -= aws.lifetime


def test_a_role_is_assumed_once_for_all_command_lines_and_the_cli(aws, given):
    given({CONFIG: ROLE_FROM_KEYS})
    assert is_shared(sh("seq 9000")) and is_shared(sh("seq 9000")) and sign_in_as_the_cli_does() == "AssumeRole-1"
    [entry] = Path(CLI_CACHE).expanduser().iterdir()
    assert aws.issued == ["AssumeRole"] and entry.stat().st_mode & 0o077 == 0


def test_a_cache_that_is_damaged_or_cannot_be_written_costs_only_a_request(aws, given):
    given({CONFIG: ROLE_FROM_KEYS})
    write()
    [entry] = Path(CLI_CACHE).expanduser().iterdir()
    for damage in ("{", "[]", '{"Credentials": {}}'):
        entry.write_text(damage)
        write()
    entry.unlink()
    entry.parent.rmdir()
    entry.parent.touch()
    write()
    assert [signature.key for signature in aws.signatures] == [f"AssumeRole-{count}" for count in range(1, 6)]


def test_keys_are_renewed_only_when_they_are_about_to_expire(aws, given):
    given(CONTAINER_WITH_TOKEN)
    aws.lifetime = timedelta(minutes=2)
    write(archive := S3Archive(URL))
    aws.lifetime = timedelta(hours=1)
    write(archive)
    write(archive)
    first, second, third = aws.signatures
    assert first != second == third


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({CONFIG: SSO}, "run `aws sso login`"),
        ({CONFIG: LOGIN}, "'aws login'"),
        ({CONFIG: f"[default]\n{PROCESS}", "helper": "echo hello"}, "printed no JSON object"),
        ({CONFIG: "[default]\ncredential_process = ./absent"}, "cannot be started"),
        (CONTAINER | {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "absent"}, "No such file or directory: 'absent'"),
        ({"AWS_ACCESS_KEY_ID": "alone"}, "AWS_SECRET_ACCESS_KEY"),
        (KEYS | {"AWS_SESSION_TOKEN": "made-up\n"}, "line break"),
        (KEYS | {CONFIG: "no section"}, "Unable to parse config file"),
        (KEYS | {"AWS_REGION": "eu west"}, "'eu west'"),
        (KEYS | {"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "Invalid endpoint"),
        (KEYS | {"AWS_ENDPOINT_URL": "http://127.0.0.1:99999"}, "no request can be made to 127.0.0.1:99999"),
    ],
)
def test_a_faulty_setting_is_named_and_not_taken_for_a_missing_object(aws, given, settings, cause):
    given(settings)
    if settings.get(CONFIG) == SSO:
        assert_one_line_error(offcut("read", "oc_00000000"), 1, cause)
    else:
        with pytest.raises(OSError, match=cause) as raised:
            S3Archive(URL).get("key")
        assert raised.type is OSError
    assert aws.paths == []


def test_a_token_service_that_does_not_answer_is_worth_retrying(given):
    given({CONFIG: ROLE_FROM_KEYS, "AWS_ENDPOINT_URL_STS": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"})
    with pytest.raises(ConnectionError, match="no AWS credentials"):
        write()


FIPS, DUAL_STACK = {"AWS_USE_FIPS_ENDPOINT": "true"}, {"AWS_USE_DUALSTACK_ENDPOINT": "true"}
IGNORED = {"AWS_ENDPOINT_URL_S3": "{url}", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"}


@pytest.mark.parametrize(
    ("settings", "host", "region"),
    [
        ({"AWS_REGION": "cn-north-1"}, "offcut.s3.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ({}, "offcut.s3.us-east-1.amazonaws.com", "us-east-1"),
        (FIPS | {"AWS_REGION": "us-gov-west-1"}, "offcut.s3-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1"),
        (DUAL_STACK | {"AWS_DEFAULT_REGION": "eu-west-1"}, "offcut.s3.dualstack.eu-west-1.amazonaws.com", "eu-west-1"),
        (
            DUAL_STACK | {CONFIG: "[default]\nuse_fips_endpoint = true"},
            "offcut.s3-fips.dualstack.us-east-1.amazonaws.com",
            "us-east-1",
        ),
        ({"AWS_REGION": "eusc-de-east-1"}, "offcut.s3.eusc-de-east-1.amazonaws.eu", "eusc-de-east-1"),
        ({CONFIG: "[default]\ns3 =\n  addressing_style = path"}, "s3.us-east-1.amazonaws.com/offcut", "us-east-1"),
        (IGNORED, "offcut.s3.us-east-1.amazonaws.com", "us-east-1"),
        (INSTANCE | {"AWS_ACCESS_KEY_ID": ""}, "offcut.s3.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ({"AWS_ENDPOINT": "https://own.invalid", "AWS_REGION": "auto"}, "own.invalid/offcut", "auto"),
    ],
)
def test_the_endpoint_is_that_of_the_partition_and_its_variant(given, settings, host, region):
    given(KEYS | {"AWS_ENDPOINT_URL": None} | settings)
    _, store = S3Client(BUCKET, "p").connect()
    url, _, query = obstore.sign(store, "GET", "key", timedelta(minutes=1)).partition("?")
    assert url.startswith(f"https://{host}/") and url.endswith("/key") and f"%2F{region}%2Fs3%2F" in query


def test_a_directory_bucket_is_refused_since_it_lists_in_no_order(given):
    given(KEYS)
    with pytest.raises(OSError, match="general purpose bucket"):
        write(S3Archive("s3://offcut--usw2-az1--x-s3"))


def test_the_short_cut_agrees_with_botocore_in_every_region(given):
    given(KEYS | {"AWS_ENDPOINT_URL": None, "AWS_SESSION_TOKEN": "made-up"})
    session, slow, compared = Session(), SessionSettings(BUCKET), set()
    for partition in session.get_available_partitions():
        for region in session.get_available_regions("s3", partition):
            given({"AWS_REGION": region})
            if quick := PlainSettings.read(BUCKET):
                assert (quick.keys(), quick.locate()) == (slow.keys(), slow.locate(region))
                compared.add(partition)
    assert compared == {"aws"}
    given({"AWS_REGION": "eu-west-1", "AWS_ENDPOINT_URL": "https://other.invalid", "AWS_ENDPOINT_URL_S3": "{url}/"})
    assert PlainSettings.read(BUCKET).locate() == SessionSettings(BUCKET).locate()


def test_keys_in_variables_do_not_load_botocore(aws, given):
    given(KEYS)
    assert "botocore" not in imported_by("run", "--", "seq", "9000") and aws.signatures
