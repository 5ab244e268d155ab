"""A shop that sells packs. It audits the books when it closes."""

from contextlib import asynccontextmanager
from dataclasses import astuple, replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import httpx

from tests.economy.shops import Shop
from tests.support.rig import PLAYER, Rig
from tests.support.stack import SECRET
from twinstep.api.app import create_api
from twinstep.api.tokens import Verifier
from twinstep.core.payments import Payment, RefundNotice
from twinstep.settings import Settings

CATALOG = Path(__file__).with_name("shop.yaml")


def payment(order="o1", pack="gems_1000", store="apple", **more):
    return Payment(store=store, order=order, pack=pack, **more)


def notice(order="o1", share=1, day=0, store="apple", **more):
    at = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=day)
    return RefundNotice(store=store, order=order, share=Fraction(share), at=at, **more)


def events(transaction):
    return {e.type: e.data for e in transaction.events() if e.type.startswith("order.")}


class Till(Shop):
    def __init__(self, **options):
        Rig.__init__(self, CATALOG, **options)

    async def credit(self, paid=None, player=PLAYER, **options):
        chosen = replace(self.runtime.options, **options)
        return await self.runtime.payments.credit(paid or payment(), player, options=chosen)

    async def refund(self, *arguments, **more):
        heard = notice(*arguments, **more)
        return await self.runtime.payments.refund(heard, options=self.runtime.options)

    async def balance(self, player=PLAYER):
        """Free, paid and debt."""
        free, paid, _, debt = astuple((await Rig.wallet(self, player))["gem"])
        return free, paid, debt

    def formats(self):
        return {key.name for key, row in self.store.rows.items() if row.format != 1}

    @asynccontextmanager
    async def http(self):
        api = create_api(self.runtime, Verifier(Settings.model_validate({"jwt_secret": SECRET})))
        transport = httpx.ASGITransport(api)
        async with httpx.AsyncClient(transport=transport, base_url="http://api") as client:
            yield client
