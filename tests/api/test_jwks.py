"""The keys of a provider whose server is slow, broken or changing."""

import asyncio

import pytest

from tests.support.identity import HTML, STALL, KeyServer, key_set, signed
from tests.support.waiting import eventually
from twinstep import Rejected, Unavailable
from twinstep.api.tokens import Verifier
from twinstep.remote import jwks
from twinstep.settings import Settings

FAULTS = {
    "a stall": STALL,
    "HTML": HTML,
    "an error": (500, key_set("one")[1]),
    "not text": (200, b"\xff\xfe\xfd"),
    "a list": (200, b"[]"),
    "no keys": (200, b'{"keys": []}'),
    "certificates, not keys": (200, b'{"one": "-----BEGIN CERTIFICATE-----"}'),
    "a malformed key": (200, b'{"keys": [{"kty": "RSA", "kid": "one", "alg": []}]}'),
    "a secret": (200, b'{"keys": [{"kty": "oct", "kid": "one", "k": "c2VjcmV0"}]}'),
    "too much": (200, key_set("one")[1] + b" " * 2**21),
}


@pytest.fixture
def server():
    with KeyServer() as running:
        yield running


@pytest.fixture
def verifier(server):
    return Verifier(Settings(jwks_url=server.url, jwt_issuer="studio"))


@pytest.fixture
def skip(monkeypatch):
    """Moves the cache's clock, which otherwise stands still."""
    steps_s = []
    monkeypatch.setattr(jwks, "monotonic", lambda: sum(steps_s))
    return steps_s.append


async def outcomes(verifier, *key_ids):
    calls = (verifier.verify(signed(key_id)) for key_id in key_ids)
    found = await asyncio.gather(*calls, return_exceptions=True)
    return {type(each) if isinstance(each, Exception) else each.player for each in found}


@pytest.mark.parametrize("fault", FAULTS)
async def test_requests_share_one_failed_fetch_and_recover(server, verifier, skip, fault):
    server.answer = FAULTS[fault]
    assert await outcomes(verifier, *["one"] * 6) == {Unavailable}
    assert await outcomes(verifier, "one") == {Unavailable}
    assert server.fetches == 1

    server.answer = key_set("one")
    skip(5)
    assert await outcomes(verifier, *["one"] * 6) == {"p1"}
    assert server.fetches == 2


async def test_the_last_good_keys_serve_for_an_hour(server, verifier, skip):
    await verifier.verify(signed())
    server.answer = HTML

    skip(3590)
    assert await outcomes(verifier, "one") == {"p1"}
    assert await outcomes(verifier, "two") == {Unavailable}
    skip(9)
    assert await outcomes(verifier, "one") == {"p1"}
    assert server.fetches == 2
    skip(1)
    assert await outcomes(verifier, "one") == {Unavailable}


async def test_a_known_key_does_not_wait_for_anothers_fetch(server, verifier, skip):
    await verifier.verify(signed())
    server.answer = STALL
    skip(300)
    fetching = asyncio.create_task(verifier.verify(signed()))
    await eventually(lambda: server.fetches == 2)

    assert await outcomes(verifier, "one") == {"p1"}
    assert not fetching.done()
    server.closing.set()
    assert (await fetching).player == "p1"


async def test_a_cancelled_request_hands_its_fetch_on_and_leaves_no_task(server, verifier):
    before = asyncio.all_tasks()
    server.answer = STALL
    first, second = (asyncio.create_task(verifier.verify(signed())) for _ in range(2))
    await eventually(lambda: server.fetches)
    server.answer = key_set("one")

    first.cancel()

    assert (await second).player == "p1"
    assert asyncio.all_tasks() == before


async def test_unknown_key_ids_cause_one_fetch_in_five_seconds(server, verifier, skip):
    for second in range(11):
        assert await outcomes(verifier, *(f"{second}-{n}" for n in range(10))) == {Rejected}
        skip(1)

    assert server.fetches == 3


async def test_a_new_key_is_found_and_a_withdrawn_one_stops_working(server, verifier, skip):
    await verifier.verify(signed())
    server.answer = key_set("one", "two")
    skip(5)
    assert await outcomes(verifier, "two") == {"p1"}

    server.answer = key_set("two")
    skip(299)
    assert await outcomes(verifier, "one") == {"p1"}
    skip(1)
    assert await outcomes(verifier, "one") == {Rejected}
