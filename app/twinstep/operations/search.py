"""Finds what an id from a ticket belongs to. It reads by key, and never scans."""

import asyncio
import re
from collections.abc import Sequence

from pydantic import BaseModel

from twinstep.core.errors import Rejected
from twinstep.core.limits import MAX_PLAYER_LENGTH
from twinstep.core.payments import MAX_ORDER_LENGTH, ORDER_PATTERN
from twinstep.core.ports import Store
from twinstep.core.rows import player_partition
from twinstep.engine.executor import Executor
from twinstep.operations.transactions import look_up
from twinstep.shop.payments import Payments

_COPIED_ALONG = " \t\r\n\u00a0\u3000\u200b\ufeff\"'“”"


class FoundOrder(BaseModel):
    store: str
    order: str


class Found(BaseModel):
    players: list[str]
    transactions: list[str]
    orders: list[FoundOrder]


async def search(
    typed: str, store: Store, executor: Executor, payments: Payments, stores: Sequence[str]
) -> Found:
    bare = typed.strip(_COPIED_ALONG)
    players, transactions, orders = await asyncio.gather(
        # A player's id may really begin with a space.
        _players(store, [*dict.fromkeys([typed, bare])]),
        _transactions(executor, bare.lower()),
        _orders(payments, stores, bare),
    )
    return Found(players=players, transactions=transactions, orders=orders)


async def _players(store: Store, ids: Sequence[str]) -> list[str]:
    possible = [each for each in ids if 0 < len(each) <= MAX_PLAYER_LENGTH]
    return [p for p in possible if (await store.page(player_partition(p), "", limit=1)).rows]


async def _transactions(executor: Executor, transaction_id: str) -> list[str]:
    try:
        return [(await look_up(executor, transaction_id)).id]
    except Rejected:
        return []


async def _orders(payments: Payments, stores: Sequence[str], order: str) -> list[FoundOrder]:
    if len(order) > MAX_ORDER_LENGTH or not re.fullmatch(ORDER_PATTERN, order):
        return []
    answers = await asyncio.gather(*(payments.find(store, order) for store in stores))
    return [
        FoundOrder(store=store, order=facts.id)
        for store, facts in zip(stores, answers, strict=True)
        if facts.guard or facts.held or facts.order.share
    ]
