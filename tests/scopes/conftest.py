import os

import far_sides
import pytest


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
    if request.param == "container":
        for name, value in request.getfixturevalue("podman").items():
            monkeypatch.setenv(name, value)
        return f"container:{far_sides.IMAGE}"
    if request.param == "ssh":
        address, folder = request.getfixturevalue("sshd")
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        return f"ssh://{address}{tmp_path}"
    return request.param
