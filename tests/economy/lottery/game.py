"""A game with every kind of prize, and ways to load, edit and play it."""

import re
from pathlib import Path

import pytest

from tests.catalog.editions import edited, loaded
from tests.economy.shops import Shop
from tests.support.rig import Rig
from twinstep.catalog.diff import diff
from twinstep.catalog.loading import CatalogError

CATALOG = Path(__file__).with_name("game.yaml")
TEXT = CATALOG.read_text()


class Game(Shop):
    def __init__(self, **options):
        Rig.__init__(self, CATALOG, **options)


def edition(folder, *edits):
    return loaded(folder, edited(*edits, text=TEXT))


def assert_reported(folder, old, new, message):
    """The first problem is this one, on the line of the edit."""
    with pytest.raises(CatalogError) as raised:
        edition(folder, (old, new))
    line, said = re.search(r"\.yaml:(\d+): (.*)", str(raised.value)).groups()
    assert message in said
    assert int(line) == TEXT[: TEXT.index(old)].count("\n") + 1


def differences(folder, *edits):
    found = diff(edition(folder), edition(folder, *edits))
    return [f"{'LOSS ' * each.loss}{each.subject}: {each}" for each in found]
