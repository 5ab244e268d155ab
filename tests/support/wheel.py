"""Twinstep as a studio has it: from a wheel, with nothing of the repository beside it."""

import subprocess
import sys

from uv import find_uv_bin

from tests.support.docs import ROOT


def install_wheel(folder):
    """Returns the folder that holds its commands."""

    def uv(*arguments):
        subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=folder, check=True)

    uv("build", "--wheel", "--out-dir", "dist", ROOT)
    uv("venv", "--python", sys.executable, "venv")
    (wheel,) = folder.glob("dist/*.whl")
    pinned = ["--constraint", ROOT / "requirements.lock"]
    uv("pip", "install", "--compile-bytecode", "--python", "venv", *pinned, wheel)
    return folder / "venv" / "bin"
