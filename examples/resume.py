import asyncio
import sys

from twinstep.client import Session, Settled, Unknown


async def main(url: str, player: str, token: str) -> None:
    async def get_token() -> str:
        return token

    def show(outcome: Settled | Unknown) -> None:
        print("Not known yet" if isinstance(outcome, Unknown) else outcome.code or "Bought")
        shop.acknowledge(outcome.key)  # It keeps one that may still be learnt.

    async with Session(url, player, get_token, "saves") as shop:
        for outcome in await shop.resume():
            show(outcome)
        show(await shop.buy("pull_10"))


asyncio.run(main(*sys.argv[1:]))
