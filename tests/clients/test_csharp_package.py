"""What can be known of the Unity package with no compiler."""

import re
import runpy
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "clients/csharp"
GENERATOR = runpy.run_path(str(PACKAGE / "Tools~/generate.py"))

# Web builds have no threads, timers or sockets, and IL2CPP strips what only reflection reaches.
UNSAFE = re.compile(
    r"Task\.(Run|Delay|Factory)|\b(Thread|ThreadPool|Timer|Activator|dynamic|typeof)\b|CancelAfter"
    r"|ConfigureAwait|ContinueWith|\.Wait\w*\(|GetType\(|System\.(Net|Reflection|Linq\.Expressions)"
)


def test_the_generated_files_are_current():
    wanted = GENERATOR["sources"]() | GENERATOR["metas"]()
    files = [*GENERATOR["GENERATED"].glob("*.cs"), *PACKAGE.rglob("*.meta")]
    found = {path: path.read_text(encoding="utf-8") for path in files}

    stale = [path.name for path in wanted | found if wanted.get(path) != found.get(path)]

    assert stale == [], "run `make openapi`"


def test_what_a_web_build_runs_uses_no_thread_timer_or_reflection():
    files = [*(PACKAGE / "Runtime/Core").rglob("*.cs"), *(PACKAGE / "Runtime/Unity").glob("*.cs")]
    code = {path.name: re.sub(r"(?m)^\s*//.*", "", path.read_text("utf-8")) for path in files}

    assert "Connection.cs" in code
    assert {name: found[0] for name, text in code.items() if (found := UNSAFE.search(text))} == {}
