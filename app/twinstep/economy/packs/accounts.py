"""The token that a game hands to a store, which ties an order to its player."""

from contextlib import suppress
from hashlib import sha256
from uuid import UUID

from twinstep.core.clock import to_us
from twinstep.core.errors import Conflict
from twinstep.core.ports import Store
from twinstep.core.reading import read_row
from twinstep.core.rows import Put, Row
from twinstep.core.state import BuiltInState
from twinstep.economy.mechanic import Player


class Account(BuiltInState):
    """Named by the token, since a store's notice has nothing else."""

    kind = "pack_account"
    shared = True
    player: str


def account_token(player: str) -> str:
    """Stores keep it with each order, so how it is derived must never change."""
    digest = sha256(f"twinstep account token\n{player}".encode()).digest()
    return str(UUID(bytes=digest[:16], version=4))


async def issue_token(player: Player) -> str:
    token = account_token(player.id)
    key = Account.key("", token)
    if not await player.store.read([key]):
        row = Row(key, to_us(player.now), Account(player=player.id).model_dump_json())
        with suppress(Conflict):  # Whoever won wrote the same.
            await player.store.commit([Put(row, None)])
    return token


async def player_of_token(store: Store, token: str) -> str | None:
    try:
        key = Account.key("", str(UUID(token)))
    except ValueError:
        return None
    row = await read_row(store, key)
    return Account.of(row).player if row else None
