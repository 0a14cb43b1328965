import os

import pytest

from support import far_sides


@pytest.fixture(scope="session")
def podman():
    with far_sides.podman() as env:
        yield env


@pytest.fixture(scope="session")
def sshd():
    with far_sides.sshd() as server:
        yield server


@pytest.fixture(params=far_sides.RUNTIMES)
def runtime_name(request, monkeypatch, tmp_path):
    """Each runtime, with the test's folder as the place where commands run."""
    if request.param in ("container", "exec"):
        for name, value in request.getfixturevalue("podman").items():
            monkeypatch.setenv(name, value)
    if request.param == "container":
        yield f"container:{far_sides.IMAGE}"
    elif request.param == "exec":
        with far_sides.running_container(tmp_path) as container:
            yield f"exec:{container}"
    elif request.param == "ssh":
        address, folder = request.getfixturevalue("sshd")
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        yield f"ssh://{address}{tmp_path}"
    else:
        yield request.param
