"""Real places to run commands: bubblewrap, podman with a busybox image, and sshd on loopback."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from support.common import eventually, linux_only, needs
from support.ports import free_port

RUNTIMES = [
    "native",
    pytest.param("sandbox", marks=[needs("bwrap"), linux_only]),
    pytest.param("container", marks=needs("podman", "runc", "busybox")),
    pytest.param("exec", marks=needs("podman", "runc", "busybox")),
    pytest.param("ssh", marks=needs("ssh", "/usr/sbin/sshd")),
]
IMAGE = "localhost/offcut-test"


@contextlib.contextmanager
def podman():
    """The environment in which podman has our image, in storage of its own."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        limits = '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
        (folder / "containers.conf").write_text(f'{limits}[engine]\nruntime = "runc"\ntmp_dir = "{folder}/tmp"\n')
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\nrunroot = "{folder}/run"\ngraphroot = "{folder}/graph"\n'
        )
        env = {"CONTAINERS_CONF": f"{folder}/containers.conf", "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf"}
        env["DOCKER_HOST"] = (
            f"unix://{folder}/no-docker"  # What podman lacks is not looked for in the machine's docker.
        )
        (folder / "bin").mkdir()
        shutil.copy(shutil.which("busybox"), folder / "bin")
        for applet in set(subprocess.check_output(["busybox", "--list"], text=True).split()) - {"busybox"}:
            (folder / "bin" / applet).symlink_to("busybox")
        with tarfile.open(folder / "image.tar", "w") as image:
            image.add(folder / "bin", "bin")
        subprocess.run(
            ["podman", "import", folder / "image.tar", IMAGE], env=os.environ | env, check=True, capture_output=True
        )
        yield env


@contextlib.contextmanager
def running_container(workspace, *options):
    """The name of a read-only container that has `workspace` mounted at /work. It needs `podman`'s environment."""
    name, env = f"offcut-test-{os.urandom(4).hex()}", dict(os.environ)
    start = ["podman", "run", "--detach", "--name", name, "--network", "none", "--read-only", "--stop-timeout", "0"]
    subprocess.run(
        [*start, "--volume", f"{workspace}:/work", *options, IMAGE, "sleep", "3600"], check=True, capture_output=True
    )
    try:
        yield name
    finally:
        subprocess.run(["podman", "rm", "--force", name], env=env, capture_output=True)


@contextlib.contextmanager
def sshd():
    """A server with throw-away keys: its address, and a folder whose `ssh` knows only that configuration."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
        (folder / "config").write_text(
            f"IdentityFile {folder}/user\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known\n"
            f"Host MyBox\nHostName 127.0.0.1\nPort {port}\nRemoteCommand tmux attach\nRequestTTY force\n"
        )
        (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
        (folder / "ssh").chmod(0o755)
        settings = [
            f"ListenAddress=127.0.0.1:{port}",
            f"HostKey={folder}/host",
            f"AuthorizedKeysFile={folder}/user.pub",
        ]
        settings += ["StrictModes=no", "PidFile=none", "PasswordAuthentication=no", f"SetEnv=HOME={folder}"]
        with contextlib.suppress(OSError):
            os.makedirs("/run/sshd", exist_ok=True)
        with subprocess.Popen(
            ["/usr/sbin/sshd", "-D", "-f", os.devnull, *(f"-o{each}" for each in settings)]
        ) as server:
            try:
                eventually(lambda: _listens(port))
                yield f"{getpass.getuser()}@127.0.0.1:{port}", folder
            finally:
                control = f"-oControlPath=/tmp/offcut-{os.geteuid()}/ssh-%C"
                subprocess.run(
                    [folder / "ssh", control, "-O", "exit", "-p", str(port), "127.0.0.1"], capture_output=True
                )
                server.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
