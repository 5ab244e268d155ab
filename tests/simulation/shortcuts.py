"""Remembers what is worked out from a catalogue alone.

A schedule boots many processes, and each would parse, check and compile the same three catalogues.
"""

from contextlib import ExitStack, contextmanager
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

from pydantic import TypeAdapter

from tests.simulation.guild import APP, serve
from tests.simulation.shop import CATALOGS
from twinstep.catalog.checks import catalog_problems
from twinstep.catalog.diff import diff
from twinstep.economy.catalog import Catalog
from twinstep.jobs import app
from twinstep.operations import publishing
from twinstep.shop import versions
from twinstep.shop.rules import Rulebook

_EDITIONS = {id(catalog): edition for edition, catalog in enumerate(CATALOGS)}


@cache
def _parse(document):
    return CATALOGS[CATALOGS.index(Catalog.model_validate_json(document))]


@cache
def _rulebook(edition, steps, services):
    return Rulebook(CATALOGS[edition], steps, serve, services and dict(services))


@cache
def _problems(edition):
    return list(catalog_problems(CATALOGS[edition], APP.steps))


@cache
def _diff(old, new, rollback=False):
    return diff(CATALOGS[old], CATALOGS[new], rollback=rollback)


def _shared_rulebook(catalog, steps, caller, services=None):
    return _rulebook(_EDITIONS[id(catalog)], tuple(steps), services and frozenset(services.items()))


_SHORTCUTS = [
    (versions, "Catalog", SimpleNamespace(model_validate_json=_parse)),
    (versions, "Rulebook", _shared_rulebook),
    (versions, "catalog_problems", lambda catalog, steps: _problems(_EDITIONS[id(catalog)])),
    (publishing, "diff", lambda *both, **how: _diff(*(_EDITIONS[id(c)] for c in both), **how)),
    (app, "TypeAdapter", cache(TypeAdapter)),
]


@contextmanager
def shortcuts():
    with ExitStack() as patches:
        for module, name, shortcut in _SHORTCUTS:
            patches.enter_context(patch.object(module, name, shortcut))
        yield
