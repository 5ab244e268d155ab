"""Builds the Lambda bundle for TWINSTEP_CATALOG and TWINSTEP_APP, and a SAM template beside it."""

import argparse
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from infra import contents
from infra.manifest import BUNDLE, CATALOG, DEFAULT_FOLDER, Architecture, Manifest
from infra.sam import write_template
from twinstep.catalog.loading import load_catalog
from twinstep.core.errors import Misconfigured, TwinstepError
from twinstep.jobs.app import load_app
from twinstep.settings import Settings
from twinstep.wiring import require_catalog

_MIB = 2**20
MAX_UNPACKED_BYTES = 250 * _MIB
_PYTHONS = ("3.11", "3.12", "3.13", "3.14")


def build(
    folder: Path,
    python: str,
    architecture: Architecture,
    includes: Sequence[Path],
    requirements: Path | None,
) -> None:
    settings = Settings.load()
    require_catalog(settings)
    assert settings.catalog
    app = load_app(settings.app)
    # A fault in it should stop the build, rather than every cold start.
    catalog = load_catalog(settings.catalog, app.steps)
    with tempfile.TemporaryDirectory(prefix="twinstep-") as scratch:
        tree = Path(scratch)
        contents.add_libraries(tree, python, architecture, requirements, catalog.stores)
        contents.add_twinstep(tree)
        shutil.copy(settings.catalog, tree / CATALOG)
        contents.add_studio_code(tree, settings.app, includes)
        _precompile(tree, python)
        folder.mkdir(parents=True, exist_ok=True)
        unpacked_bytes = pack(tree, folder / BUNDLE)
    manifest = Manifest(
        python=python,
        architecture=architecture,
        app=settings.app,
        subscriptions=dict(app.subscriptions),
    )
    manifest.write(folder)
    write_template(manifest, folder)
    print(
        f"{folder / BUNDLE}: {(folder / BUNDLE).stat().st_size / _MIB:.1f} MiB, "
        f"{unpacked_bytes / _MIB:.1f} MiB unpacked, for {manifest.runtime} on {architecture}"
    )


def _precompile(tree: Path, python: str) -> None:
    """Lambda's copy is read-only, so it would otherwise compile it all at every cold start."""
    contents.run_uv(
        *("run", "--no-project", "--python", python, "python", "-m", "compileall", "-q", "-j0"),
        # By default they are tied to each file's time, which a zip does not keep.
        *("--invalidation-mode=unchecked-hash", "-s", tree, "-p", "/var/task", tree),
        failure=f"the bundle cannot be compiled with Python {python}",
    )


def pack(tree: Path, bundle: Path) -> int:
    """The same files always give the same zip, so a deploy with no change changes nothing."""
    files = sorted(path for path in tree.rglob("*") if path.is_file())
    unpacked_bytes = sum(path.stat().st_size for path in files)
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise Misconfigured(
            f"the bundle holds {unpacked_bytes // _MIB} MiB, "
            f"and Lambda takes up to {MAX_UNPACKED_BYTES // _MIB}"
        )
    with zipfile.ZipFile(bundle, "w") as archive:
        for path in files:
            entry = zipfile.ZipInfo(path.relative_to(tree).as_posix())
            # Lambda runs as another user, who must be able to read everything.
            entry.external_attr = (0o100755 if path.stat().st_mode & 0o100 else 0o100644) << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return unpacked_bytes


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.bundle", description=__doc__)
    parser.add_argument("--out", type=Path, default=DEFAULT_FOLDER, metavar="FOLDER")
    # By default the one that the studio has tested with, which also needs no download.
    this_python = f"{sys.version_info.major}.{sys.version_info.minor}"
    parser.add_argument("--python", choices=_PYTHONS, default=this_python)
    parser.add_argument("--architecture", choices=get_args(Architecture), default="arm64")
    parser.add_argument(
        "--include",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a further module, package or program; may be repeated",
    )
    parser.add_argument("--requirements", type=Path, metavar="FILE", help="further libraries")
    given = parser.parse_args()
    try:
        build(given.out, given.python, given.architecture, given.include, given.requirements)
    except (TwinstepError, OSError) as error:
        sys.exit(f"twinstep: {error}")


if __name__ == "__main__":
    main()
