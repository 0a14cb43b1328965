"""The archive itself: its conformance suite, its URL, and the ways in which AWS's settings reach it."""

import os
from pathlib import Path

import pytest

from offcut.delivery import FileStore, MemoryStore, Output, StoreError, check_archive
from offcut.delivery._store.archive.s3 import S3Archive
from offcut.host import BlockingHost, Settings
from offcut.scopes import Retained, UsageError
from support import s3_servers
from support.archives import DictArchive
from support.common import assert_one_line_error, numbers, offcut, raw, reference, seen, sh, users_file


def test_s3_passes_the_suite_which_leaves_nothing(archive_url):
    check_archive(archive := S3Archive(archive_url))
    assert list(archive.list("conformance/")) == []


def test_an_archive_of_a_few_lines_passes_it_too():
    check_archive(DictArchive())


@pytest.mark.parametrize(
    ("method", "flawed", "promise"),
    [
        ("put", lambda self, key, data, create_only=False: self.update({key: data}), "racing creators"),
        ("get", lambda self, key, offset=0, size=-1: DictArchive.get(self, key), "a range ends"),
        (
            "get",
            lambda self, key, offset=0, size=-1: self[key][offset:][: None if size < 0 else size],
            "missing object",
        ),
        ("list", lambda self, prefix: DictArchive.list(self, prefix)[:1000], "listing is whole"),
        ("list", lambda self, prefix: DictArchive.list(self, prefix)[::-1], "in order"),
        ("delete", lambda self, key: self.pop(key), "deleted again"),
    ],
)
def test_the_suite_names_a_broken_promise(method, flawed, promise):
    with pytest.raises(AssertionError, match=promise):
        check_archive(type("Flawed", (DictArchive,), {method: flawed})())


@pytest.mark.parametrize("url", ["bucket/p", "s3://", "s3:/b/p", "gs://bucket", "s3://bucket//p", "s3://bucket/../p"])
def test_a_bad_url_is_refused_before_anything_runs(url):
    with pytest.raises(UsageError, match="s3://BUCKET/PREFIX"):
        BlockingHost(archive=url)
    assert_one_line_error(sh("touch ran", env={"OFFCUT_ARCHIVE": url}), 2, "OFFCUT_ARCHIVE", "s3://bucket/prefix")
    assert not Path("ran").exists()


@pytest.mark.parametrize("seconds", ["soon", "0", "nan", "-1"])
def test_a_bad_time_is_refused(seconds, monkeypatch):
    monkeypatch.setenv("OFFCUT_ARCHIVE_SECONDS", seconds)
    assert_one_line_error(offcut("list"), 2, "OFFCUT_ARCHIVE_SECONDS", "seconds")
    with pytest.raises(UsageError, match="OFFCUT_ARCHIVE_SECONDS"):
        MemoryStore(archive=DictArchive())


def test_a_url_is_not_taken_for_a_folder():
    for root in ("s3://bucket/p", Path("s3://bucket/p"), "gs://bucket"):
        with pytest.raises(UsageError, match="archive="):
            FileStore(root)
    assert "OFFCUT_ARCHIVE" in seen(sh("seq 9000", env={"OFFCUT_HOME": "s3://bucket/p"}))
    assert os.listdir() == []


def is_in(url, name):
    return MemoryStore(archive=url).open(Retained.user(), name).stdout.read().decode() == numbers(9000)


def test_the_users_file_chooses_the_archive_and_a_projects_file_cannot(archive_url, gate):
    Path(".offcut.toml").write_text(f'archive = "{archive_url}"')
    with gate.counting() as requests:
        assert "local" not in seen(sh("seq 9000")) and "archive is ignored" in seen(offcut("config"))
    assert requests == []
    Path(".offcut.toml").rename(users_file(""))
    assert is_in(archive_url, reference(sh("seq 9000")))
    assert f"ok    archive: {archive_url} can be" in seen(offcut("doctor"))


def test_each_way_to_give_a_host_its_archive(archive_url, monkeypatch):
    def shares(**arguments):
        with BlockingHost(**arguments) as host:
            [stored] = host.fit_output(Output(numbers(9000))).references
        return stored.shared and is_in(archive_url, stored.id)

    settings = Settings(archive=archive_url)
    assert shares(archive=archive_url) and shares(archive=S3Archive(archive_url), store=MemoryStore())
    assert shares(settings=settings) and shares(settings=settings, store=FileStore("root"))
    assert shares(store=FileStore("root", archive=archive_url)) and not shares()
    monkeypatch.setenv("OFFCUT_ARCHIVE", archive_url)
    assert shares() and shares(runtime="restricted") and shares(store=FileStore("root"))
    assert not shares(archive="") and not shares(settings=Settings(archive="")) and not shares(store=MemoryStore())


@pytest.mark.parametrize("endpoint", ["endpoint_url = {}", "services = own\n[services own]\ns3 =\n  endpoint_url = {}"])
def test_credentials_and_the_endpoint_may_come_from_a_profile(archive_url, monkeypatch, endpoint):
    (folder := Path.home() / ".aws").mkdir()
    keys = f"aws_access_key_id = {s3_servers.KEY}\naws_secret_access_key = {s3_servers.SECRET}\n"
    (folder / "credentials").write_text(f"[team]\n{keys}")
    (folder / "config").write_text(
        f"[profile team]\nregion = us-east-1\n{endpoint.format(os.environ['AWS_ENDPOINT_URL'])}\n"
    )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "AWS_REGION"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "team")
    monkeypatch.setenv("OFFCUT_ARCHIVE", archive_url)
    assert raw(reference(sh("seq 9000")), env={"OFFCUT_HOME": "other"}).decode() == numbers(9000)
    assert "nobody" in seen(offcut("read", "oc_00000000", env={"AWS_PROFILE": "nobody"}))


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "made-up-and-wrong"}, "SignatureDoesNotMatch"),
        ({"OFFCUT_ARCHIVE": "s3://no-such-bucket"}, "NoSuchBucket"),
        ({"AWS_ENDPOINT_URL": "https://127.0.0.1:1", "AWS_CA_BUNDLE": "absent.pem"}, "absent.pem"),
        ({"PYTHONPATH": "."}, "[s3] extra"),
    ],
)
def test_a_refusal_costs_no_output_and_is_explained(archive_url, env, cause):
    Path("obstore.py").write_text("raise ModuleNotFoundError(name='obstore')")
    env = {"OFFCUT_ARCHIVE": archive_url} | env
    done = sh("seq 9000; exit 3", env=env)
    assert done.returncode == 3 and "local, since the archive failed (see offcut doctor)" in seen(done)
    assert raw(reference(done), env=env).decode() == numbers(9000)
    assert_one_line_error(offcut("read", "oc_00000000", env=env), 1, cause)
    assert [line for line in seen(offcut("doctor", env=env)).splitlines() if "FAIL  archive" in line and cause in line]


def test_doctor_notices_a_bucket_that_refuses_to_say_that_a_key_is_missing(archive_url, gate):
    gate.fail("hide absence")
    lines = seen(offcut("doctor", env={"OFFCUT_ARCHIVE": archive_url})).splitlines()
    [verdict] = [line for line in lines if line.startswith("FAIL  archive")]
    assert "key is missing (it answered AccessDenied)" in verdict and "s3:ListBucket" in verdict


def test_the_trial_notices_an_archive_that_deletes_nothing():
    archive = type("Hoarding", (DictArchive,), {"delete": lambda self, key: None})()
    with pytest.raises(StoreError, match="still serves what was deleted"):
        MemoryStore(archive=archive).shared.try_out()


def test_without_an_archive_none_of_its_code_is_loaded():
    name = reference(sh("seq 9000"))
    for args in (["run", "--", "seq", "9000"], ["read", name], ["list"]):
        imported = offcut(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert (
            b"offcut.delivery._store" in imported and b"_store.archive" not in imported and b"obstore" not in imported
        )
