"""Writes saved results into the docs, between markers, so that no figure is copied by hand."""

import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from loadtest.errors import Failed
from loadtest.figures import percentile, ratio
from loadtest.lab import BASELINE, FUSED, HERE, TOOLS
from loadtest.results import Result, markdown, verdict_table

_BLOCK = re.compile(r"(<!-- bench:([\w-]+) -->\n).*?(<!-- /bench -->)", re.DOTALL)
_CHARTED = {
    "gs2": "gs2: store calls and hops of 50 ms",
    "aws": "aws: published delays, with their tails",
    "loopback": "loopback: no delay added",
    "peers": "Beside DBOS and Temporal, no delay added",
}


def fill(page: str, blocks: Mapping[str, str]) -> str:
    """Replace what stands between `<!-- bench:NAME -->` and `<!-- /bench -->`."""

    def replace(found: re.Match[str]) -> str:
        if found[2] not in blocks:
            raise Failed(f"the docs have a marker for {found[2]!r}, which nothing measures")
        return f"{found[1]}{blocks[found[2]]}\n{found[3]}"

    return _BLOCK.sub(replace, page)


def publish(results: Mapping[str, Result], root: Path) -> None:
    blocks = {part: result.markdown() for part, result in results.items()}
    verdicts = [verdict for result in results.values() for verdict in result.verdicts]
    blocks |= {"targets": markdown(verdict_table(verdicts)), "headline": _headline(results)}
    for page in (root / "docs/performance.md", root / "README.md"):
        before = page.read_text(encoding="utf-8")
        if (after := fill(before, blocks)) != before:
            page.write_text(after, encoding="utf-8")
    draw_chart(results, root / "docs/latency.svg")


def draw_chart(results: Mapping[str, Result], path: Path) -> None:
    panels = {
        title: {
            name: [percentile(timings.completed_ms, rank) for rank in (50, 99)]
            for name, timings in results[part].timings.items()
            if timings.completed_ms
        }
        for part, title in _CHARTED.items()
        if part in results
    }
    if panels:
        command = [TOOLS / "locust/bin/python", HERE / "generator/chart.py", path]
        subprocess.run(command, input=json.dumps(panels), text=True, check=True, timeout=120)


def _headline(results: Mapping[str, Result]) -> str:
    table = [["A ten-pull's median, on an emulator", "Through a queue", "Twinstep", "Ratio"]]
    for part, network in (("gs2", "50 ms a call and a hop"), ("aws", "AWS's published delays")):
        theirs, ours = (results[part].timings[mode].all_ms for mode in (BASELINE, FUSED))
        medians = [f"{percentile(each, 50):.0f} ms" for each in (theirs, ours)]
        table.append([f"With {network}", *medians, f"{ratio(ours, theirs).value:.2f}"])
    return markdown(table)
