"""The two usual ways to read the table."""

from collections.abc import AsyncIterator

from twinstep.core.ports import Store
from twinstep.core.rows import Key, Row

_SCAN_PAGE_ROWS = 1000


async def read_row(store: Store, key: Key) -> Row | None:
    return (await store.read([key])).get(key)


async def every_row(store: Store) -> AsyncIterator[Row]:
    """It holds one page at a time. For offline commands only."""
    after = None
    while True:
        page = await store.scan(limit=_SCAN_PAGE_ROWS, after=after)
        for row in page.rows:
            yield row
        if (after := page.next) is None:
            return
