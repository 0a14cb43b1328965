"""Makes an environment like ours, but whose every Python process starts by importing `hidden_linux`.

python tests/support/like_macos.py FOLDER
"""

import shutil
import sys
import sysconfig
import venv
from pathlib import Path


def install_in(packages):
    shutil.copy(Path(__file__).with_name("hidden_linux.py"), packages)
    (packages / "hidden_linux.pth").write_text("import hidden_linux\n")


def make_environment(folder):
    """One with the packages of ours, and an `offcut` of its own. Returns its folder of packages."""
    venv.create(folder, clear=True, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    (folder / "bin/offcut").write_text(f"#!{folder}/bin/python\nfrom offcut.host._cli.launcher import main\nmain()\n")
    (folder / "bin/offcut").chmod(0o755)
    return packages


if __name__ == "__main__":
    install_in(make_environment(Path(sys.argv[1]).absolute()))
