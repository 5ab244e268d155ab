import asyncio
import base64
import hashlib
import hmac
import json
import time

import jwt
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Site
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.support.stack import SECRET
from twinstep import Rejected, Unavailable
from twinstep.api.tokens import Verifier
from twinstep.local.processes import free_port
from twinstep.settings import Settings

KEY, STRANGERS_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
GOOD = {"sub": "p1", "exp": int(time.time()) + 86_400, "iss": "studio", "aud": "game"}


def verifier(**settings):
    return Verifier(
        Settings.model_validate({"jwt_issuer": "studio", "jwt_audience": "game"} | settings)
    )


def token(key=SECRET, algorithm="HS256", **changes):
    claims = {name: value for name, value in (GOOD | changes).items() if value is not None}
    return jwt.encode(claims, key, algorithm, headers={"kid": "one"})


@pytest.fixture
async def jwks_url():
    async def keys(_):
        jwk = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
        return web.json_response({"keys": [jwk | {"kid": "one", "use": "sig", "alg": "RS256"}]})

    site = web.Application()
    site.router.add_get("/keys", keys)
    async with Site(site) as running:
        yield str(running.make_url("/keys"))


BAD_TOKENS = {
    "expired": token(exp=1),
    "endless": token(exp=float("inf")),
    "not valid for a day": token(nbf=GOOD["exp"]),
    "no expiry": token(exp=None),
    "no player": token(sub=None),
    "empty player": token(sub=""),
    "long player": token(sub="p" * 256),
    "half a character": token(sub="\ud800"),
    "another issuer": token(iss="stranger"),
    "another audience": token(aud="other game"),
    "no audience": token(aud=None),
    "another secret": token("x" * 40),
    "unsigned": token(None, "none"),
    "signed with a key, when none is known": token(KEY, "RS256"),
    "not a token": "トークン",
}


@pytest.mark.parametrize("case", BAD_TOKENS)
async def test_a_bad_token_is_rejected(case):
    assert (await verifier(jwt_secret=SECRET).verify(token())).player == "p1"
    with pytest.raises(Rejected):
        await verifier(jwt_secret=SECRET).verify(BAD_TOKENS[case])


async def test_an_issuers_clock_may_run_a_few_seconds_ahead():
    early = token(nbf=int(time.time()) + 4)

    assert (await verifier(jwt_secret=SECRET).verify(early)).player == "p1"


async def test_a_token_that_was_good_still_expires():
    tokens, expires_at_s = verifier(jwt_secret=SECRET), int(time.time()) + 2
    await tokens.verify(token(exp=expires_at_s))

    await asyncio.sleep(expires_at_s - time.time() + 0.05)

    with pytest.raises(Rejected, match="expired"):
        await tokens.verify(token(exp=expires_at_s))


@pytest.mark.parametrize(
    ("claims", "admin"),
    [
        ({"scope": "openid twinstep:admin"}, True),
        ({"scp": ["twinstep:admin"]}, True),
        ({"scope": "twinstep:administrator"}, False),
        ({}, False),
    ],
)
async def test_only_the_exact_scope_makes_an_admin(claims, admin):
    assert (await verifier(jwt_secret=SECRET).verify(token(**claims))).admin is admin


async def test_a_jwks_verifies_firebase_and_cognito_tokens_and_no_strangers(jwks_url):
    keys = verifier(jwks_url=jwks_url)

    assert (await keys.verify(token(KEY, "RS256"))).player == "p1"
    assert (await keys.verify(token(KEY, "RS256", aud=None, client_id="game"))).player == "p1"
    with pytest.raises(Rejected):
        await keys.verify(token(STRANGERS_KEY, "RS256"))


async def test_a_public_key_does_not_serve_as_a_secret(jwks_url):
    public = KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    spell = lambda raw: base64.urlsafe_b64encode(raw).rstrip(b"=")  # noqa: E731
    signed = b".".join(
        spell(json.dumps(p).encode()) for p in ({"alg": "HS256", "kid": "one"}, GOOD)
    )
    forged = signed + b"." + spell(hmac.digest(public, signed, hashlib.sha256))

    with pytest.raises(Rejected):
        await verifier(jwks_url=jwks_url).verify(forged.decode())


async def test_a_jwks_that_is_down_is_an_outage_and_not_a_bad_token():
    with pytest.raises(Unavailable):
        await verifier(jwks_url=f"http://127.0.0.1:{free_port()}/").verify(token(KEY, "RS256"))
