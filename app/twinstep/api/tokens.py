"""Who is calling: JWTs, verified by a shared secret, a JWKS, or both."""

import logging
import time
import warnings
from dataclasses import dataclass
from typing import Any

import jwt

from twinstep.api.providers import refuse_shared_keys
from twinstep.core.errors import Misconfigured, Rejected
from twinstep.core.limits import MAX_PLAYER_LENGTH, is_player_id
from twinstep.core.roles import Role
from twinstep.remote.jwks import KEY_ALGORITHMS, KeyCache
from twinstep.settings import Settings, check_jwt_secret, reveal

_SECRET_ALGORITHM = "HS256"
_NOT_BEFORE_SKEW_S = 5
SAFE_SECRET_BYTES = 32
_MAX_REMEMBERED = 4096
_REMEMBER_S = 60

_log = logging.getLogger(__name__)
# It would come with every token. `Verifier` says it once, and names the setting.
warnings.filterwarnings("ignore", category=jwt.InsecureKeyLengthWarning)


@dataclass(frozen=True, slots=True)
class Caller:
    player: str
    role: Role | None
    """None for a mere player."""
    expires_at_s: int

    @property
    def admin(self) -> bool:
        return self.role == "admin"


class Verifier:
    def __init__(self, settings: Settings) -> None:
        if not (settings.jwt_secret or settings.jwks_url):
            raise Misconfigured("set TWINSTEP_JWT_SECRET or TWINSTEP_JWKS_URL to verify tokens")
        self._settings = settings
        # On Lambda it comes from Secrets Manager, after the settings were validated.
        self._secret = reveal(check_jwt_secret(settings.jwt_secret))
        self._keys: KeyCache | None = None
        if settings.jwks_url:
            refuse_shared_keys(settings)
            self._keys = KeyCache(str(settings.jwks_url), "TWINSTEP_JWKS_URL")
        self._pinned = bool(settings.jwt_issuer or settings.jwt_audience)
        self._remembered: dict[str, tuple[Caller, float]] = {}

    def warn_of_weak_settings(self) -> None:
        if self._secret and len(self._secret.encode()) < SAFE_SECRET_BYTES:
            _log.warning("TWINSTEP_JWT_SECRET is under %d bytes long", SAFE_SECRET_BYTES)
        if self._keys and not self._pinned:
            _log.warning(
                "set TWINSTEP_JWT_ISSUER or TWINSTEP_JWT_AUDIENCE: until then any token under "
                "the keys of TWINSTEP_JWKS_URL is a player's, and none has a role"
            )

    async def verify(self, token: str) -> Caller:
        """Raises Rejected for a bad token, and Unavailable if the JWKS cannot be fetched."""
        caller, until_s = self._remembered.pop(token, (None, 0))
        if caller is None or time.time() >= until_s:
            caller = await self._verify_afresh(token)
            # Only briefly, so that a key that leaves the JWKS soon stops working.
            until_s = min(caller.expires_at_s, time.time() + _REMEMBER_S)
        self._remembered[token] = caller, until_s
        if len(self._remembered) > _MAX_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        return caller

    async def _verify_afresh(self, token: str) -> Caller:
        try:
            header = jwt.get_unverified_header(token)
            from_provider = header.get("alg") != _SECRET_ALGORITHM
            # Each kind of key has its own algorithms, so a public key can never serve as a secret.
            if self._keys and header.get("alg") in KEY_ALGORITHMS:
                key = await self._keys.find(header.get("kid", ""))
                if key is None:
                    raise _invalid("its `kid` names none of the provider's keys")
                claims = self._decode(token, key, KEY_ALGORITHMS)
            elif self._secret:
                claims = self._decode(token, self._secret, [_SECRET_ALGORITHM])
            else:
                raise _invalid("its `alg` is not allowed")
        except jwt.PyJWTError as error:
            raise _invalid(ascii(str(error))[1:-1][:200]) from error
        # Cognito's access tokens name their audience in `client_id`.
        audience = claims.get("aud", claims.get("client_id"))
        audiences = audience if isinstance(audience, list) else [audience]
        if self._settings.jwt_audience and self._settings.jwt_audience not in audiences:
            raise _invalid("it is for another audience")
        if not is_player_id(claims["sub"]):
            raise _invalid(f"`sub` must be text of 1 to {MAX_PLAYER_LENGTH} characters")
        scopes = self._granted_scopes(claims, from_provider=from_provider)
        role = next((role for role, its in self._settings.scopes.items() if its in scopes), None)
        return Caller(claims["sub"], role, int(claims["exp"]))

    def _decode(self, token: str, key: str | jwt.PyJWK, algorithms: list[str]) -> dict[str, Any]:
        claims = jwt.decode(
            token,
            key,
            algorithms,
            issuer=self._settings.jwt_issuer,
            # An issuer whose clock runs a little ahead must not have its new tokens turned away.
            leeway=_NOT_BEFORE_SKEW_S,
            options={"require": ["exp", "sub"], "verify_aud": False, "verify_iat": False},
        )
        # PyJWT gives `exp` the same leeway.
        if int(claims["exp"]) <= time.time():
            raise _invalid("it has expired")
        return claims

    def _granted_scopes(self, claims: dict[str, Any], *, from_provider: bool) -> list[object]:
        """The token's scopes, if it may be more than a player's. Take every privilege from here."""
        # With nothing pinned, another of the provider's customers could have written them.
        if from_provider and not self._pinned:
            return []
        subjects = self._settings.admin_subjects
        if subjects and claims["sub"] not in subjects:
            return []
        return _words(claims.get("scope", claims.get("scp")))


def issue_token(
    settings: Settings,
    player: str,
    *,
    admin: bool = False,
    role: Role | None = None,
    ttl_s: int = 3600,
) -> str:
    role = "admin" if admin else role
    secret = reveal(settings.jwt_secret)
    if not secret:
        raise Misconfigured("set TWINSTEP_JWT_SECRET to sign tokens")
    if not is_player_id(player):
        raise Misconfigured(f"a player id is text of 1 to {MAX_PLAYER_LENGTH} characters")
    claims = {
        "sub": player,
        "exp": int(time.time()) + ttl_s,
        "iss": settings.jwt_issuer,
        "aud": settings.jwt_audience,
        "scope": role and settings.scopes[role],
    }
    return jwt.encode({k: v for k, v in claims.items() if v}, secret, _SECRET_ALGORITHM)


def _words(claim: object) -> list[object]:
    if isinstance(claim, str):
        return list(claim.split())
    return claim if isinstance(claim, list) else []


def _invalid(why: str) -> Rejected:
    return Rejected("invalid_token", f"The token is not valid: {why}.")
