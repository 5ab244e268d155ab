"""The settings by which the API and its sockets tell who is calling."""

from pydantic import SecretStr

from twinstep.api.providers import refuse_shared_keys
from twinstep.api.tokens import SAFE_SECRET_BYTES
from twinstep.core.errors import Misconfigured, Unavailable
from twinstep.doctor.findings import Findings, failed, not_checked, passed, warning
from twinstep.doctor.functions import functions, secret_of, settings_of
from twinstep.doctor.site import Site
from twinstep.remote.jwks import fetch_keys
from twinstep.settings import Settings, check_jwt_secret

_SHARED = ("jwks_url", "jwt_issuer", "jwt_audience")
_NEW_SECRET = f"Replace it with {SAFE_SECRET_BYTES} random bytes or more, and issue tokens again."
_PIN = "Set TWINSTEP_JWT_ISSUER and TWINSTEP_JWT_AUDIENCE: JwtIssuer and JwtAudience, in a stack."


async def check_tokens(site: Site) -> Findings:
    settings, on_lambda = await settings_of(site, "api"), bool(await functions(site))
    if settings.jwks_url:
        async for finding in _provider(settings):
            yield finding
    secret = await secret_of(site, "api", "jwt_secret")
    if not (secret or settings.jwks_url):
        detail = "Neither TWINSTEP_JWT_SECRET nor TWINSTEP_JWKS_URL is set"
        if on_lambda or settings.catalog or settings.catalog_source == "table":
            yield failed(f"{detail}, so the API cannot start.", "Set one of them.")
        else:
            yield not_checked(f"{detail} here.", "Run it with the servers' settings.")
    if secret:
        try:
            check_jwt_secret(SecretStr(secret))
        except Misconfigured as error:
            yield failed(f"The API cannot start: {error}.", _NEW_SECRET)
        if len(secret.encode()) < SAFE_SECRET_BYTES:
            detail = f"TWINSTEP_JWT_SECRET is under {SAFE_SECRET_BYTES} bytes long."
            yield failed(f"{detail} Whoever guesses it can make an admin's token.", _NEW_SECRET)
    if on_lambda and (unlike := await _unlike_sockets(site, settings, secret)):
        yield failed(
            f"The api and sockets functions differ in {', '.join(unlike)}.",
            "Give both the same, or a token that buys cannot hear its push.",
        )
    if secret:
        yield passed("The secret is long enough.")


async def signing_settings(site: Site) -> Settings | None:
    """Those that make a token which the deployed API takes, if it has a secret."""
    secret, settings = await secret_of(site, "api", "jwt_secret"), await settings_of(site, "api")
    return settings.model_copy(update={"jwt_secret": SecretStr(secret)}) if secret else None


async def _provider(settings: Settings) -> Findings:
    try:
        refuse_shared_keys(settings)
    except Misconfigured as error:
        yield failed(f"The API cannot start. {error}.", _PIN)
    else:
        if not (settings.jwt_issuer or settings.jwt_audience):
            yield failed("Any token under the keys of TWINSTEP_JWKS_URL is a player's.", _PIN)
        elif not settings.jwt_audience:
            yield warning("A token that the provider made for any other app is accepted.", _PIN)
    if "auth0.com" in f"{settings.jwks_url} {settings.jwt_issuer}" and not settings.admin_subjects:
        yield warning(
            "In Auth0 without RBAC, any user may ask for the admin's scope.",
            "List your staff in TWINSTEP_ADMIN_SUBJECTS (AdminSubjects, in a stack), "
            "or turn on RBAC.",
        )
    try:
        keys = await fetch_keys(str(settings.jwks_url))
    except Unavailable as error:
        yield failed(
            f"From this machine, TWINSTEP_JWKS_URL {error}.",
            "Set it to the address of the provider's JWKS. Firebase's `x509` address is not one.",
        )
    else:
        yield passed(f"Signing keys at TWINSTEP_JWKS_URL: {len(keys)}.")


async def _unlike_sockets(site: Site, api: Settings, secret: str | None) -> list[str]:
    sockets = await settings_of(site, "sockets")
    names = [name for name in _SHARED if getattr(api, name) != getattr(sockets, name)]
    if secret != await secret_of(site, "sockets", "jwt_secret"):
        names.append("jwt_secret")
    return [f"TWINSTEP_{name.upper()}" for name in names]
