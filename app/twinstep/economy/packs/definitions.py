"""Finds a pack, even one that has left the shop: the table says which catalogue had it last."""

from twinstep.core.backoff import Backoff
from twinstep.core.errors import Conflict
from twinstep.core.ports import Store
from twinstep.core.reading import read_row
from twinstep.core.rows import MAX_COMMIT_WRITES, Key, Put, Row, next_version, version_of
from twinstep.core.state import BuiltInState
from twinstep.economy.catalog import Catalog

_TRIES = 10


class LastDefinition(BuiltInState):
    """Named `PACK` or `STORE/PRODUCT`. The one with no name says whose packs were all kept last."""

    kind = "pack_definition"
    shared = True
    catalog: str
    pack: str = ""


def _key(name: str) -> Key:
    return LastDefinition.key("", name)


async def keep_definitions(store: Store, catalog: Catalog, version: str, now_us: int) -> None:
    """It costs one read if they are kept already, and nothing if there are no packs."""
    if not catalog.packs:
        return
    done = await read_row(store, _key(""))
    if done and LastDefinition.of(done).catalog == version:
        return
    packs = {name: name for name in catalog.packs}
    packs |= {f"{seller}/{product}": pack for (seller, product), pack in catalog.pack_ids.items()}
    wanted = [
        (_key(name), LastDefinition(catalog=version, pack=pack).model_dump_json())
        for name, pack in (packs | {"": ""}).items()
    ]
    for start in range(0, len(wanted), MAX_COMMIT_WRITES):
        await _write(store, dict(wanted[start : start + MAX_COMMIT_WRITES]), now_us)


async def _write(store: Store, wanted: dict[Key, str], now_us: int) -> None:
    conflicts = Backoff(_TRIES)
    while True:
        rows = await store.read(wanted.keys())
        writes = [
            Put(Row(key, next_version(now_us, rows.get(key)), data), version_of(rows.get(key)))
            for key, data in wanted.items()
            if key not in rows or rows[key].data != data
        ]
        try:
            return await store.commit(writes) if writes else None
        except Conflict as conflict:
            await conflicts.pause_or_raise(conflict)


async def pack_of_product(store: Store, catalog: Catalog, seller: str, product: str) -> str | None:
    if pack := catalog.pack_ids.get((seller, product)):
        return pack
    last = await _last(store, f"{seller}/{product}")
    return last.pack if last else None


async def last_catalog(store: Store, pack: str) -> str | None:
    last = await _last(store, pack)
    return last.catalog if last and last.pack == pack else None


async def _last(store: Store, name: str) -> LastDefinition | None:
    row = await read_row(store, _key(name))
    return LastDefinition.of(row) if row else None
