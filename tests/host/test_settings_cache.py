"""Settings that were checked once are remembered, and never in place of the present ones."""

import stat
from pathlib import Path

import pytest

from support.common import imported_by, offcut, real_tokens, seen, setup, sh, users_file

SECRET = "acme_0123456789"


@pytest.fixture
def cache():
    setup("claude")
    return Path.home() / ".local/share/offcut/settings.cache"


def budget(**options):
    """To the next hundred, by a call that may find its settings remembered."""
    sh("true", **options)
    return -(-real_tokens(seen(sh("seq 9000; exit 1", **options))) // 100) * 100


def test_each_change_of_a_file_a_folder_or_a_variable_counts_at_once(cache):
    users_file("max_tokens = 300")
    assert budget() == 300 and stat.S_IMODE(cache.stat().st_mode) == 0o600
    users_file("max_tokens = 200")
    assert budget() == 200
    Path("project").mkdir()
    Path("project/.offcut.toml").write_text("[[rules]]\nmatch = 'seq*'\nmax_tokens = 100")
    assert (budget(cwd="project"), budget()) == (100, 200)
    assert budget(env={"OFFCUT_MAX_TOKENS": "400"}) == 400


def test_remembered_settings_still_mask(cache):
    users_file("mask_secrets = true\nsecret_patterns = ['acme_[0-9]+']")
    for _ in range(2):
        assert sh(f"echo {SECRET} password=hunter22").stdout.count(b"[masked:") == 2
    assert "tomllib" not in imported_by("run", "--", "true")


def test_a_fault_is_reported_by_every_call(cache):
    users_file("max_tokens = 'many'")
    assert all(b"max_tokens" in sh("true").stderr for _ in range(2)) and not cache.exists()


@pytest.mark.parametrize("damage", [lambda data: data[:40], lambda data: b"", lambda data: b"\xe9\x01\x00\x00\x00"])
def test_a_damaged_cache_is_made_again(cache, damage):
    users_file("max_tokens = 300")
    sh("true")
    cache.write_bytes(damage(cache.read_bytes()))
    assert budget() == 300 and "tomllib" not in imported_by("run", "--", "true")


def test_there_is_none_without_a_set_up(cache):
    users_file("max_tokens = 300")
    sh("true")
    assert cache.exists() and offcut("setup", "claude", "--remove").returncode == 0
    assert budget() == 300 and not cache.parent.exists()
