"""Players who each buy once, for a part that must follow every purchase by itself."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any, NamedTuple

import aiohttp

from loadtest.errors import Failed
from loadtest.lab import Deployment, Lab
from loadtest.plan import Sample

_SETTLE_WITHIN_S = 120


class Answer(NamedTuple):
    status: int
    body: dict[str, Any]


class Order(NamedTuple):
    """Each player buys once, so that nobody waits for a purchase of their own."""

    player: str
    product: str


class Buyers:
    def __init__(self, lab: Lab, http: aiohttp.ClientSession, url: str) -> None:
        self._lab, self._http, self._url = lab, http, url

    async def buy(self, order: Order, url: str | None = None) -> Answer:
        headers = self._lab.bearer(order.player) | {"Idempotency-Key": "only"}
        url, body = f"{url or self._url}/v1/purchases", {"product": order.product}
        async with self._http.post(url, headers=headers, json=body) as response:
            return Answer(response.status, await response.json())

    async def repeat_until(self, status: HTTPStatus, order: Order) -> Answer:
        deadline_s = time.monotonic() + _SETTLE_WITHIN_S
        while (answer := await self.buy(order)).status != status:
            if time.monotonic() > deadline_s:
                raise Failed(f"{order} was last answered {answer}, and not {status}")
            await asyncio.sleep(1)
        return answer

    async def get(self, player: str, path: str) -> Any:
        async with self._http.get(self._url + path, headers=self._lab.bearer(player)) as response:
            response.raise_for_status()
            return await response.json()

    async def check_ten_pull(self, player: str) -> None:
        items = (await self.get(player, "/v1/me/inventory"))["items"]
        gems = (await self.get(player, "/v1/me/wallet"))["balances"]["gem"]["total"]
        if (gems, sum(items.values())) != (0, 10):
            raise Failed(f"after one ten-pull, {player} holds {gems} gems and {items}")


@asynccontextmanager
async def connect(lab: Lab, deployment: Deployment) -> AsyncIterator[Buyers]:
    # With no limit, so that a bystander never waits for a connection on this side.
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        yield Buyers(lab, http, deployment.url)


async def offer(buyers: Buyers, orders: list[Order], rate_per_s: float) -> list[Sample]:
    """An open loop. Any first answer but 200 is an error."""

    async def buy(order: Order, due_at_s: float) -> Sample:
        await asyncio.sleep(due_at_s - time.monotonic())
        sent_ms = (time.monotonic() - due_at_s) * 1000
        sample = Sample(target=order.product, stage=0, due_at_s=due_at_s, sent_ms=sent_ms)
        if (status := (await buyers.buy(order)).status) == HTTPStatus.OK:
            sample.completed_ms = (time.monotonic() - due_at_s) * 1000
        else:
            sample.error = str(status)
        return sample

    began_s = time.monotonic()
    return await asyncio.gather(*(buy(o, began_s + n / rate_per_s) for n, o in enumerate(orders)))
