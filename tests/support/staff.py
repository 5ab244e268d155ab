"""The API over a World, as staff use it."""

import httpx

from tests.support.stack import SECRET, bearer, fresh
from twinstep.api.app import create_api
from twinstep.api.tokens import Verifier
from twinstep.settings import Settings


def api_of(world):
    return create_api(world.runtime, Verifier(Settings.model_validate({"jwt_secret": SECRET})))


def served(api):
    return httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://api")


def gift(gems, **more):
    return {"action": "inbox.send", "rewards": [{"currency": "gem", "amount": gems, **more}]}


async def act(http, path, body=None, *, key=None, by="ann", **headers):
    headers |= bearer(by, admin=True) | {"Idempotency-Key": key or fresh()}
    return await http.post(f"/v1/admin/{path}", json=body, headers=headers)


async def listed(http, path, player=None, **query):
    """Every page's entries, as the player sees them or else as the `read` role does."""
    headers = bearer(player) if player else bearer("bob", role="read")
    entries, cursor = [], ""
    while cursor is not None:
        answer = await http.get(f"/v1/{path}", params=query | {"cursor": cursor}, headers=headers)
        assert answer.status_code == 200, answer.text
        assert len(answer.json()["entries"]) <= query.get("limit", 100)
        entries, cursor = entries + answer.json()["entries"], answer.json()["next"]
    return entries
