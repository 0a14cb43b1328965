"""Unpacks what released versions wrote. `tests/fixtures/releases/make.py` says how it was made.

Some file names and checksums depend on a path. Their formulas are repeated here, since they are part of the formats.
"""

import json
import os
import re
import shutil
import sys
import sysconfig
import tarfile
import zlib
from pathlib import Path

from support.common import BIN, PROJECT

FIRST, SECOND = "87fd6fc", "29cf125"
"""The commits that were released. The first is version 0.1.0."""

_MADE_IN = "/tmp/offcut-release"
_SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
}


def unpack(name, folder):
    with tarfile.open(PROJECT / f"tests/fixtures/releases/{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Path(folder)


def unpack_store(release, folder):
    """Give `folder` a `store`, a `tree` and perhaps an `archive`. Returns the references, and what was printed."""
    old, new = f"{_MADE_IN}/data", str(unpack(f"{release}-store", folder))
    for path in folder.glob("store/sessions/*/session.json"):
        path.write_text(path.read_text().replace(old, new))
    for path in folder.glob("store/records/*/manifest.json"):
        record = re.fullmatch(r'\{"format":1,"crc32":\d+,"record":(.*)\}', path.read_text())[1].replace(old, new)
        path.write_text(f'{{"format":1,"crc32":{_crc(record)},"record":{record}}}')

    def snapshots(root):
        tree = f"{root}/tree"
        return folder / f"store/snapshots/{_crc(tree):08x}{zlib.adler32(tree.encode()):08x}"

    snapshots(old).rename(snapshots(new))
    return json.loads((folder / "facts.json").read_text())


def install_set_up(release, client, scratch):
    """Fill the home folder as that release's `offcut setup` did, as if today's code had then replaced it."""
    old, home = f"{_MADE_IN}/home", Path.home()
    values = {
        old: str(home),
        "@PYTHON@": sys.executable,
        "@INTERPRETER@": os.path.realpath(sys.executable),
        "@BIN@": str(BIN),
        "@PACKAGES@": sysconfig.get_path("purelib"),
        "@STDLIB@": sysconfig.get_path("stdlib"),
    }
    for name in (_SETTINGS[client], ".config/opencode/plugins"):
        values[f"{_crc(f'{old}/{name}'):08x}"] = f"{_crc(str(home / name)):08x}"

    def filled(text):
        return re.sub("|".join(map(re.escape, values)), lambda found: values[found[0]], text)

    made = unpack(f"{release}-setups", scratch) / client
    for path in filter(Path.is_file, made.rglob("*")):
        target = home / filled(str(path.relative_to(made)))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(filled(path.read_text()))
        shutil.copymode(path, target)


def _crc(text):
    return zlib.crc32(text.encode())
