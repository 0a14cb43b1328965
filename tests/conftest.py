import compileall
import os
import shutil
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from support import s3_servers, tiers
from support.common import BIN, IS_LINUX, PACKAGES, PROJECT, STRESS

settings.register_profile(
    "seeded",
    derandomize=not STRESS,  # `make stress` gives the seed.
    database=None,
    deadline=None,
    max_examples=400 if STRESS else 60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def children_heed_signals():
    """A suite started with `&` or `nohup` ignores signals. A child would inherit that, but it inherits no handler."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


OUTSIDE_SETTINGS = (
    *("OFFCUT_", "XDG_", "GIT_", "AWS_", "BASH_ENV", "ZDOTDIR"),
    *("CLAUDE", "CODEX_", "COPILOT_", "GEMINI_", "AI_AGENT"),
)
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Also between tests, when a late upload may still look for keys.


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, tmp_path, monkeypatch):
    """Every test has an empty folder, a throw-away HOME and a store of its own."""
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SETTINGS):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("CI", "BUILD_NUMBER"):  # Test runners print more where these are set.
        monkeypatch.delenv(name, raising=False)
    outside = tmp_path_factory.mktemp("outside")
    (outside / "home").mkdir()
    monkeypatch.setenv("HOME", str(outside / "home"))
    monkeypatch.setenv("OFFCUT_HOME", str(outside / "store"))
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def example_site(tmp_path_factory):
    """A folder into which pip has installed the example module."""
    folder = tmp_path_factory.mktemp("example")
    shutil.copytree(PROJECT / "examples/notes", folder / "source")
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, folder / "source"], check=True)
    return folder / "site"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not s3_servers.PROGRAM:
        pytest.skip("not installed: minio; `.ci/run` installs it under .tools")
    with s3_servers.Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def gate(s3_server, monkeypatch):
    """The way to the server for this test and its children, which counts requests and can fail."""
    with s3_servers.Gate(s3_server.port) as gate:
        for name, value in s3_servers.variables(gate.port).items():
            monkeypatch.setenv(name, value)
        yield gate


@pytest.fixture
def archive_url(gate):
    return f"s3://{s3_servers.BUCKET}/team a/{os.urandom(4).hex()}"


def pytest_sessionstart():
    """Under PYTHONDONTWRITEBYTECODE, each of thousands of children would compile the source again."""
    for name in PACKAGES:
        compileall.compile_dir(PROJECT / name, quiet=2)


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if IS_LINUX or not item.get_closest_marker("linux_only")]
    for item in list(tiers.slow_ones(items)):
        item.add_marker("slow")


@pytest.hookimpl(tryfirst=True)  # Before fixtures start those programs.
def pytest_runtest_setup(item):
    programs = [program for marker in item.iter_markers("needs") for program in marker.args]
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"not installed: {', '.join(missing)}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"a skip is a failure in CI: {report.longrepr[2]}"
    return report
