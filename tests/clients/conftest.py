import tempfile
from pathlib import Path

import pytest

from support.common import REFERENCE
from support.real_clients import BUILD, Client


@pytest.fixture
def client():
    # Not under /tmp, which Codex's sandbox can write: there the home folder must be out of reach.
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        made = []

        def make(name, launch=None):
            made.append(Client(name, Path(folder), launch))
            (made[0].project / "build").write_text(BUILD)
            (made[0].project / "build").chmod(0o755)
            return made[0]

        yield make
        for name in {name for each in made for name in REFERENCE.findall(" ".join(each.received))}:
            made[0].offcut("forget", name)
