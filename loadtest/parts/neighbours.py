"""What a bystander suffers from other players' silent service, and from their hot row."""

import asyncio
import json
import math
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path

import aiohttp
import uvloop
from aiohttp import web
from ruamel.yaml import YAML

from loadtest.buyers import Buyers, Order, connect, offer
from loadtest.errors import Failed
from loadtest.figures import Timings, ratio
from loadtest.lab import FUSED, SHOP, Deployment, Lab
from loadtest.plan import PRICE
from loadtest.results import Result, Table, Verdict, errors, spread
from twinstep.local.processes import LOOPBACK, answers, free_port

_WAITING_PURCHASES = 60
_RESCUES = 5
_RESCUE_EVERY_S = 2.5
_RESCUE_TARGET_S = 2
_GIVE_UP_S = 20

_NETWORK = "gs2"
"""A read and a write take 50 ms each, so one row can take ten purchases a second."""
_CROWD_RATE_PER_S = 20
_BYSTANDER_RATE_PER_S = 4
_STAGE_S = 8
_ALONE, _HOT = "nobody else", "a crowd on one shared row"
_CROWDS = {_ALONE: None, "a crowd on their own rows": "own_ticket", _HOT: "shared_ticket"}

_POLL_S = 0.05


def run(lab: Lab, length: float) -> Result:
    service_port = free_port()
    settings = {"catalog": _write_catalog(lab, service_port), "app": "loadtest.raffle"}
    [silent] = lab.deploy(FUSED, **settings)
    took_s = uvloop.run(_behind_silent_service(lab, silent, service_port))
    lab.imitate(_NETWORK)
    [hot] = lab.deploy(FUSED, **settings)
    table, timings = uvloop.run(_beside_crowds(lab, hot, _STAGE_S * length))

    waiting = f"{_WAITING_PURCHASES} purchases that wait on a silent service"
    rescues = [
        ["A bystander's rescue, behind", "Each try, s"],
        [waiting, ", ".join(map(_seconds, took_s))],
    ]
    verdict = Verdict(
        measure="A bystander's rescue behind a silent service, at its slowest",
        target=f"under {_RESCUE_TARGET_S} s",
        result=f"{_seconds(max(took_s))} s",
        met=max(took_s) < _RESCUE_TARGET_S,
    )
    notes = [
        f"For {_STAGE_S * length:g} s each, the crowd made {_CROWD_RATE_PER_S} purchases a second "
        f"and bystanders {_BYSTANDER_RATE_PER_S}.",
        lab.audit(silent, hot),
    ]
    return Result(tables=[rescues, table], notes=notes, verdicts=[verdict], timings=timings)


def _write_catalog(lab: Lab, service_port: int) -> Path:
    shop = YAML(typ="safe").load(SHOP)
    shop["actions"] = {"guild.join": {"url": f"http://{LOOPBACK}:{service_port}"}}
    shop["products"] |= {
        "membership": {"acquire": [{"action": "guild.join"}]},
        "own_ticket": {"acquire": [{"action": "raffle.sell", "shared": False}]},
        "shared_ticket": {"acquire": [{"action": "raffle.sell", "shared": True}]},
    }
    (path := lab.scratch / "neighbours.json").write_text(json.dumps(shop))
    return path


async def _behind_silent_service(lab: Lab, deployment: Deployment, port: int) -> list[float]:
    victims = [Order(f"victim-{n}", "pull_10") for n in range(_RESCUES)]
    members = [Order(f"member-{n}", "membership") for n in range(_WAITING_PURCHASES)]
    for victim in victims:
        lab.fund(deployment.url, victim.player, PRICE)
    doomed_urls = _start_doomed_servers(lab, deployment)

    async with connect(lab, deployment) as buyers:
        async with _silent_service(port) as speak:
            await asyncio.gather(*(buyers.repeat_until(HTTPStatus.ACCEPTED, m) for m in members))
            rescues = [
                _rescue_s(buyers, victim, url, after_s=n * _RESCUE_EVERY_S)
                for n, (victim, url) in enumerate(zip(victims, doomed_urls, strict=True))
            ]
            took_s = await asyncio.gather(*rescues)
            speak.set()
            await asyncio.to_thread(lab.drain, deployment)
        await asyncio.gather(*(buyers.repeat_until(HTTPStatus.OK, m) for m in members))
        for victim in victims:
            await buyers.check_ten_pull(victim.player)
    return took_s


def _start_doomed_servers(lab: Lab, deployment: Deployment) -> list[str]:
    """Each dies once it has enqueued its first purchase, before it writes anything."""
    started = {}
    for n in range(_RESCUES):
        command = [sys.executable, "-m", "twinstep.local.doomed", port := free_port(), "enqueued"]
        started[port] = lab.start(f"doomed {n}", command, deployment.environment)
    for port, child in started.items():
        child.wait_until(partial(answers, port, "/healthz"))
    return [f"http://{LOOPBACK}:{port}" for port in started]


@asynccontextmanager
async def _silent_service(port: int) -> AsyncIterator[asyncio.Event]:
    """It takes every call, and answers none until the event is set."""
    speak = asyncio.Event()

    async def answer(_: web.BaseRequest) -> web.Response:
        await speak.wait()
        return web.Response()

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
        yield speak
    finally:
        speak.set()
        await runner.cleanup()


async def _rescue_s(buyers: Buyers, order: Order, doomed_url: str, *, after_s: float) -> float:
    await asyncio.sleep(after_s)
    with suppress(aiohttp.ClientConnectionError):
        raise Failed(f"the doomed server lived to answer {await buyers.buy(order, doomed_url)}")
    enqueued_at_s = time.monotonic()
    while not (await buyers.get(order.player, "/v1/me/inventory"))["items"]:
        if time.monotonic() > enqueued_at_s + _GIVE_UP_S:
            return math.inf
        await asyncio.sleep(_POLL_S)
    return time.monotonic() - enqueued_at_s


def _seconds(took_s: float) -> str:
    return f"{took_s:.2f}" if math.isfinite(took_s) else f"over {_GIVE_UP_S}"


async def _beside_crowds(
    lab: Lab, deployment: Deployment, for_s: float
) -> tuple[Table, dict[str, Timings]]:
    table = [[f"A bystander on `{_NETWORK}`, beside", "Purchases", "Errors", "Completed, ms"]]
    table[0] += ["p50 ratio", "The crowd's first answers"]
    timings = {}
    async with connect(lab, deployment) as buyers:
        for stage, (name, product) in enumerate(_CROWDS.items()):
            bystanders = _orders(f"bystander-{stage}", "pull_10", _BYSTANDER_RATE_PER_S * for_s)
            crowd = _orders(product, product, _CROWD_RATE_PER_S * for_s) if product else []
            funding = (
                asyncio.to_thread(lab.fund, deployment.url, b.player, PRICE) for b in bystanders
            )
            await asyncio.gather(*funding)
            await asyncio.to_thread(lab.drain, deployment)

            theirs, ours = await asyncio.gather(
                offer(buyers, crowd, _CROWD_RATE_PER_S),
                offer(buyers, bystanders, _BYSTANDER_RATE_PER_S),
            )
            timings[name] = timed = Timings.of(ours)
            heard = Counter(sample.error or "200" for sample in theirs)
            table.append(
                [
                    name,
                    str(len(timed.all_ms)),
                    errors(timed),
                    spread(timed.all_ms),
                    f"{ratio(timed.all_ms, timings[_ALONE].all_ms).value:.2f}",
                    ", ".join(f"{count} × {status}" for status, count in sorted(heard.items())),
                ]
            )

            await asyncio.to_thread(lab.drain, deployment)
            await asyncio.gather(*(buyers.repeat_until(HTTPStatus.OK, each) for each in bystanders))
            await asyncio.gather(*(buyers.check_ten_pull(each.player) for each in bystanders))
            if name == _HOT:
                await _check_tickets(buyers, crowd)
    return table, timings


def _orders(prefix: str, product: str, count: float) -> list[Order]:
    return [Order(f"{prefix}-{n}", product) for n in range(math.ceil(count))]


async def _check_tickets(buyers: Buyers, crowd: list[Order]) -> None:
    """Those who were turned away ask again. Then each must hold a number of their own."""
    sold = await asyncio.gather(*(buyers.repeat_until(HTTPStatus.OK, each) for each in crowd))
    numbers = sorted(answer.body["steps"][0]["result"]["number"] for answer in sold)
    if numbers != list(range(1, len(crowd) + 1)):
        raise Failed(f"{len(crowd)} players hold the tickets {numbers}")
