"""Keeps every catalogue that was ever served, so that a transaction need hold only a version."""

import gzip
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from twinstep.catalog.checks import catalog_problems
from twinstep.core.clock import SystemClock
from twinstep.core.codec import Codec
from twinstep.core.errors import Conflict, Misconfigured, Unreadable
from twinstep.core.ports import Store
from twinstep.core.rows import Key, Put, Row
from twinstep.core.services import Service, ServiceCaller
from twinstep.core.steps import Step
from twinstep.economy.catalog import Catalog
from twinstep.economy.fields import dotted
from twinstep.economy.packs.definitions import keep_definitions
from twinstep.shop.rules import Rulebook, digest, document_of

CATALOG_PREFIX = "catalog#"
_CHUNK_BYTES = 256 * 1024
_MAX_CACHED = 8


@dataclass(frozen=True, slots=True)
class _Chunk:
    of: int
    """How many chunks the catalogue has."""
    gzip_base64: str


_CHUNKS = Codec(_Chunk)


def chunk_key(version: str, index: int) -> Key:
    return Key(CATALOG_PREFIX + version, f"{CATALOG_PREFIX}{index:03d}")


def chunk_count(chunk: str) -> int:
    return _CHUNKS.decode(chunk).of


def unpack(chunks: Iterable[str]) -> bytes:
    return gzip.decompress(b"".join(b64decode(_CHUNKS.decode(c).gzip_base64) for c in chunks))


def version_of_catalog(catalog: Catalog) -> str:
    return digest(document_of(catalog))


class CatalogVersions:
    current: Rulebook
    """What new transactions are accepted under. `publish` and `take_up` set it."""

    def __init__(
        self, store: Store, custom_steps: Sequence[type[Step]], caller: ServiceCaller
    ) -> None:
        self._store = store
        self._custom_steps = custom_steps
        self._caller = caller
        self._cached: dict[str, Rulebook] = {}
        self.file_actions: Mapping[str, Service] = {}
        """Those of this process's own file, which alone may name a program."""
        self._own_actions: Mapping[str, Service] = {}

    async def publish(self, catalog: Catalog) -> Rulebook:
        """Store the catalogue, unless it is there already, and only then make it current."""
        rules = Rulebook(catalog, self._custom_steps, self._caller)
        await self._keep(rules.document)
        await keep_definitions(self._store, catalog, rules.version, SystemClock().now_us())
        self.file_actions = catalog.actions
        self._serve(rules, catalog.actions)
        return rules

    async def take_up(self, version: str) -> None:
        """Make a stored catalogue current, unless this process could not run all of it."""
        catalog = await self.load(version)
        own = {**self.file_actions, **{n: s for n, s in catalog.actions.items() if s.url}}
        services = _services(catalog.actions, own)
        for name in sorted(catalog.actions.keys() - services.keys()):
            raise Misconfigured(
                f"{name} runs a program, which must be declared in TWINSTEP_CATALOG's file too"
            )
        for location, problem in catalog_problems(catalog, self._custom_steps):
            raise Misconfigured(f"{dotted(location)}: {problem}")
        rules = Rulebook(catalog, self._custom_steps, self._caller, services)
        if rules.version != version:  # Its plans would be pinned to a version that is not stored.
            raise Unreadable("it has been changed, or this release does not read it as written")
        self._serve(rules, own)

    async def keep(self, catalog: Catalog) -> None:
        await self._keep(document_of(catalog))

    async def _keep(self, document: bytes) -> None:
        if not await self._store.read([chunk_key(digest(document), 0)]):
            # Whoever won the race stored the same catalogue.
            with suppress(Conflict):
                await self._store.commit([Put(row, None) for row in _rows(document)])

    def _serve(self, rules: Rulebook, own_actions: Mapping[str, Service]) -> None:
        before: Rulebook | None = getattr(self, "current", None)
        if own_actions != self._own_actions:
            self._cached.clear()
        elif before:  # Or each purchase in flight would read it back from the table.
            self._remember(before)
        self.current, self._own_actions = rules, own_actions

    async def get(self, version: str) -> Rulebook:
        current: Rulebook | None = getattr(self, "current", None)
        if current and current.version == version:
            return current
        rules = self._cached.pop(version, None)
        if rules is None:
            catalog = await self.load(version)
            services = _services(catalog.actions, self._own_actions)
            rules = Rulebook(catalog, self._custom_steps, self._caller, services)
        self._remember(rules, version)
        return rules

    def _remember(self, rules: Rulebook, version: str | None = None) -> None:
        self._cached[version or rules.version] = rules
        if len(self._cached) > _MAX_CACHED:
            del self._cached[next(iter(self._cached))]

    async def load(self, version: str) -> Catalog:
        """Raises Misconfigured if it is missing or damaged, and Unreadable if it is too new."""
        first = chunk_key(version, 0)
        rows = await self._store.read([first])
        if not rows:
            raise Misconfigured(f"catalogue {version} is not in the table")
        keys = [chunk_key(version, index) for index in range(chunk_count(rows[first].data))]
        if keys[1:]:
            rows |= await self._store.read(keys[1:])
        try:
            document = unpack(rows[key].data for key in keys)
        except (KeyError, ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise Misconfigured(f"catalogue {version} is damaged") from error
        try:
            return Catalog.model_validate_json(document)
        except ValidationError as error:
            raise Unreadable(f"catalogue {version} needs a newer release") from error


def _services(pinned: Mapping[str, Service], own: Mapping[str, Service]) -> dict[str, Service]:
    """What serves each action of a pinned catalogue, in a process that has another."""
    places = {
        # Never a command from the table, or whoever could write to it could run programs here.
        **{name: service for name, service in pinned.items() if service.url},
        # Services move, so this process's address wins. Its echo would fake a delivery.
        **{name: service for name, service in own.items() if not service.echo},
        **{name: service for name, service in pinned.items() if service.echo},
    }
    # What its answer means is part of the plan, so that never comes from another catalogue.
    return {
        name: service.model_copy(update={"results": name in pinned and pinned[name].results})
        for name, service in places.items()
    }


def _rows(document: bytes) -> list[Row]:
    packed = gzip.compress(document)
    parts = [packed[start : start + _CHUNK_BYTES] for start in range(0, len(packed), _CHUNK_BYTES)]
    chunks = (_Chunk(len(parts), b64encode(part).decode()) for part in parts)
    version, now_us = digest(document), SystemClock().now_us()
    return [
        Row(chunk_key(version, index), now_us, _CHUNKS.encode(chunk))
        for index, chunk in enumerate(chunks)
    ]
