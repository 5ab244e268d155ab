"""What a player has: wallet, inventory, inbox, and the history of all three."""

from datetime import datetime

from pydantic import BaseModel, Field

from twinstep.api.paging import CurrentPaging, Entries, Next
from twinstep.api.player_views import ViewedPlayer, player_routers, player_view
from twinstep.api.routing import CurrentRuntime
from twinstep.core.clock import to_datetime
from twinstep.core.codec import JsonObject
from twinstep.core.ledger import LEDGER_ENTRIES, LEDGER_PREFIX
from twinstep.economy.inbox.model import InboxEntry
from twinstep.economy.inventory.model import Stack
from twinstep.economy.wallet.model import Wallet

routers = player_routers("holdings")


class Balance(BaseModel):
    free: int
    paid: int
    total: int


class WalletView(BaseModel):
    balances: dict[str, Balance] = Field(
        examples=[{"gem": {"free": 300, "paid": 1000, "total": 1300}}]
    )


class InventoryView(BaseModel):
    items: dict[str, int] = Field(examples=[{"potion": 3}])
    next: Next


class InboxEntryView(BaseModel):
    id: str = Field(examples=["1901242800000000-5d41402abc4b2a76"])
    rewards: list[JsonObject] = Field(
        examples=[[{"item": "potion", "count": 3}, {"currency": "gem", "amount": 300}]]
    )
    gift: bool = Field(description="False for what did not fit when it was granted.")
    message: str
    sent_at: datetime | None
    expires_at: datetime | None


class ChangeView(BaseModel):
    action: str = Field(examples=["wallet.withdraw"])
    kind: str = Field(description="`wallet`, `item`, `inbox` or a studio's.", examples=["wallet"])
    name: str = Field(examples=["gem"])
    delta: int = Field(examples=[-3000])
    balance: int = Field(description="After the change.", examples=[200])
    undo: bool = Field(description="Whether it is a refund.")
    note: JsonObject = Field(examples=[{}])


class HistoryEntry(BaseModel):
    transaction: str = Field(examples=["9f2c4e7a1b3d5f60718293a4b5c6d7e8"])
    at: datetime
    catalog: str = Field(description="The catalogue's version.", examples=["1b3d5f60718293a4"])
    changes: list[ChangeView]


@player_view(routers, "wallet")
async def get_wallet(player: ViewedPlayer, runtime: CurrentRuntime) -> WalletView:
    """The balance of every currency in the catalogue."""
    keys = {name: Wallet.key(player, name) for name in runtime.archive.current.catalog.currencies}
    rows = await runtime.store.read(keys.values())
    wallets = {name: Wallet.of(rows.get(key)) for name, key in keys.items()}
    return WalletView(
        balances={n: Balance(free=w.free, paid=w.paid, total=w.balance) for n, w in wallets.items()}
    )


@player_view(routers, "inventory")
async def get_inventory(
    player: ViewedPlayer, runtime: CurrentRuntime, paging: CurrentPaging
) -> InventoryView:
    """The items held, in order of id."""
    rows, cursor = await paging.rows(runtime.store, player, Stack.key(player, "").name)
    counts = {item: count for item, row in rows.items() if (count := Stack.of(row).count)}
    return InventoryView(items=counts, next=cursor)


@player_view(routers, "inbox")
async def get_inbox(
    player: ViewedPlayer, runtime: CurrentRuntime, paging: CurrentPaging
) -> Entries[InboxEntryView]:
    """What waits to be claimed, newest first."""
    prefix, now = InboxEntry.key(player, "").name, to_datetime(runtime.clock.now_us())
    rows, cursor = await paging.rows(runtime.store, player, prefix, descending=True)
    entries = [
        InboxEntryView(
            id=name,
            rewards=[goods.model_dump(exclude_none=True) for goods in entry.goods],
            **entry.model_dump(exclude={"goods"}),
        )
        for name, row in rows.items()
        if not (entry := InboxEntry.of(row)).expired(now)
    ]
    return Entries(entries=entries, next=cursor)


@player_view(routers, "history")
async def get_history(
    player: ViewedPlayer, runtime: CurrentRuntime, paging: CurrentPaging
) -> Entries[HistoryEntry]:
    """Every change to a balance, newest first, with one entry for each commit."""
    rows, cursor = await paging.rows(runtime.store, player, LEDGER_PREFIX, descending=True)
    entries = [
        HistoryEntry(
            transaction=entry.transaction,
            at=to_datetime(entry.dated_us),
            catalog=entry.catalog,
            changes=[ChangeView.model_validate(c, from_attributes=True) for c in entry.changes],
        )
        for entry in (LEDGER_ENTRIES.decode(row.data) for row in rows.values())
    ]
    return Entries(entries=entries, next=cursor)
