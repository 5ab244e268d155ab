"""Settings, from environment variables that start with TWINSTEP_."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from twinstep.core.errors import Misconfigured
from twinstep.core.gift_cap import GiftCap
from twinstep.core.names import Names
from twinstep.core.roles import Role
from twinstep.core.transaction import Mode

_PREFIX = "TWINSTEP_"
STORE_SECRETS = ("google_service_account", "stripe_webhook_secret")
"""Without one of these only its store stops, and the rest of the shop goes on."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    # Short enough that every queue's name fits SQS's 80 characters.
    name: str = Field("twinstep", pattern=r"^[A-Za-z0-9_-]{3,40}$")
    catalog: Path | None = None
    catalog_source: Literal["file", "table"] = "file"
    app: str | None = None

    mode: Mode = "hedged"
    fuse: bool = True
    deadline_s: float = Field(8, gt=0, le=25)

    jwt_secret: SecretStr | None = None
    jwks_url: HttpUrl | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    read_scope: str = "twinstep:read"
    support_scope: str = "twinstep:support"
    admin_scope: str = "twinstep:admin"
    admin_subjects: Annotated[list[str] | None, NoDecode] = Field(None, min_length=1)
    support_gift_cap: Annotated[GiftCap, NoDecode] = GiftCap(default=1000, named={})
    signing_secret: SecretStr | None = None
    websocket_api_url: HttpUrl | None = None
    console: bool = False
    cors_origins: Annotated[list[str], NoDecode] = Field(default_factory=list)

    apple_roots: Annotated[list[Path], NoDecode] = Field(default_factory=list)
    apple_online_checks: bool = True
    google_service_account: SecretStr | None = None
    google_push_account: str | None = None
    google_push_audience: str | None = None
    google_api_url: HttpUrl = HttpUrl("https://androidpublisher.googleapis.com")
    google_jwks_url: HttpUrl = HttpUrl("https://www.googleapis.com/oauth2/v3/certs")
    stripe_webhook_secret: SecretStr | None = None

    max_in_flight: int = Field(256, ge=1)
    rate_per_s: float = Field(50, gt=0)
    rate_burst: int = Field(300, ge=1)
    worker_concurrency: int = Field(32, ge=1, le=1000)
    drain_s: float = Field(10, ge=0)

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("catalog_source", "mode", "log_level", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _comma_separated(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("admin_subjects", "apple_roots", mode="before")
    @classmethod
    def _split_at_commas_alone(cls, value: object) -> object:
        """A subject or a path may have spaces in it."""
        if isinstance(value, str):
            return [each.strip() for each in value.split(",") if each.strip()]
        return value

    @field_validator("support_gift_cap", mode="before")
    @classmethod
    def _read_cap(cls, value: object) -> object:
        return GiftCap.parse(value) if isinstance(value, str) else value

    @field_validator("jwt_secret")
    @classmethod
    def _not_a_key(cls, secret: SecretStr | None) -> SecretStr | None:
        return check_jwt_secret(secret)

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Raises Misconfigured with one line that names each variable at fault."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            faults = (f"{_PREFIX}{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
            raise Misconfigured("; ".join(faults)) from error

    @property
    def names(self) -> Names:
        return Names(self.name)

    @property
    def scopes(self) -> dict[Role, str]:
        """The scope that gives each role, from the highest down."""
        return {"admin": self.admin_scope, "support": self.support_scope, "read": self.read_scope}

    def without_catalog(self) -> Self:
        """Opening with a catalogue stores it, and a process that only looks should not write."""
        return self.model_copy(update={"catalog": None, "catalog_source": "file"})

    def require_app(self) -> str:
        if not self.app:
            raise Misconfigured("set TWINSTEP_APP to the module that declares your App")
        return self.app


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def check_jwt_secret(secret: SecretStr | None) -> SecretStr | None:
    """Raises Misconfigured unless HS256 can use it. A public key would let anyone sign."""
    if secret:
        # Here, so that a process with no secret, such as Lambda's consumer, need not load them.
        from jwt import InvalidKeyError
        from jwt.algorithms import HMACAlgorithm

        try:
            HMACAlgorithm(HMACAlgorithm.SHA256).prepare_key(secret.get_secret_value())
        except UnicodeError:
            raise Misconfigured("TWINSTEP_JWT_SECRET must be UTF-8 text") from None
        except InvalidKeyError:
            raise Misconfigured(
                "TWINSTEP_JWT_SECRET holds a PEM, SSH or JWK key, and must be a shared secret: "
                "for tokens that are signed with a private key, set TWINSTEP_JWKS_URL instead"
            ) from None
    return secret
