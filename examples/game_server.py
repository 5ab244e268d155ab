from contextlib import asynccontextmanager

from fastapi import FastAPI

from twinstep.backend import Backend

shop = Backend()


@asynccontextmanager
async def lifespan(_: FastAPI):
    async with shop:
        yield


server = FastAPI(lifespan=lifespan)
server.mount("/shop", shop.api())


async def reward(player: str, quest: str) -> str:
    """Safe to repeat, since the key names the quest."""
    gems = {"action": "wallet.deposit", "currency": "gem", "amount": 300}
    outcome = await shop.run(player, acquire=[gems], key=f"quest-{quest}")
    return outcome.status
