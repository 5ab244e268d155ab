"""The files in promised/, and how to add this release to them."""

from pathlib import Path

from tests.compatibility import declared
from tests.compatibility.tour import tour
from twinstep.local.emulator import Emulator, pointed_at

PROMISED = Path(__file__).with_name("promised")
DECLARED = {
    "actions": declared.actions,
    "catalogue": declared.catalogue,
    "codes": declared.codes,
    "construct": declared.construct,
    "template": declared.template,
    "violations": declared.violations,
}


def read(path):
    return set(path.read_text().splitlines())


def add(path, lines):
    kept = read(path) if path.exists() else set()
    path.write_text("".join(f"{line}\n" for line in sorted(lines | kept)))


def add_this_release():
    with Emulator() as emulator, pointed_at(emulator.url):
        seen = tour(emulator.url)
    for topic, lines in (seen | {topic: find() for topic, find in DECLARED.items()}).items():
        add(PROMISED / f"{topic}.txt", lines)


def broken(promised, today):
    """What is no longer offered, and what something old now demands."""
    gone = {line for line in promised - today if not line.endswith(" required")}
    demands = {line for line in today - promised if line.endswith(" required")}
    return gone | {line for line in demands if line.partition(" takes ")[0] in promised}
