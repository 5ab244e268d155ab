"""Times each handler's imports beside those of its libraries alone: `python -m infra.import_time`.

It runs the last bundle, which must have been built for this machine and this Python.
"""

import statistics
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence

from infra import DEFAULT_FOLDER
from twinstep.deploy.manifest import BUNDLE

_ROUNDS = 7
# Both sides load as a handler does, with the garbage collector paused.
_PROBE = """
import importlib, lambdas, sys, time
began_s = time.process_time()
with lambdas.cold_start():
    for module in sys.argv[1:]:
        importlib.import_module(module)
print(time.process_time() - began_s, *sys.modules)
"""


def _import(modules: Sequence[str], task: str) -> tuple[float, list[str]]:
    """The processor time that a new Python takes to import them, and all that it then holds."""
    command = [sys.executable, "-S", "-E", "-c", _PROBE, *modules]
    took_s, *loaded = subprocess.check_output(command, cwd=task, text=True).split()
    return float(took_s), loaded


def main() -> None:
    with tempfile.TemporaryDirectory() as task, zipfile.ZipFile(DEFAULT_FOLDER / BUNDLE) as bundle:
        bundle.extractall(task)
        files = set(bundle.namelist())
        for name in ("api", "consumer", "sockets"):
            handler = [f"twinstep.serverless.{name}"]
            libraries = [
                module
                for module in _import(handler, task)[1]
                if not module.startswith("twinstep")
                and {f"{module.replace('.', '/')}{end}" for end in (".py", "/__init__.py")} & files
            ]
            rounds = [
                [_import(modules, task)[0] * 1000 for modules in (handler, libraries)]
                for _ in range(_ROUNDS)
            ]
            own_ms, bare_ms = map(statistics.median, zip(*rounds, strict=True))
            ratio = statistics.median(own / bare for own, bare in rounds)
            print(f"{name}: {own_ms:.0f} ms; its libraries {bare_ms:.0f} ms; {ratio:.2f} times")


if __name__ == "__main__":
    main()
