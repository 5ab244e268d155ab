"""The App Store's signed transactions and server notifications, by Apple's own library."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, ValidationError

from twinstep.core.clock import to_datetime
from twinstep.core.errors import Misconfigured, Rejected, Unavailable
from twinstep.core.payments import Payment, RefundNotice
from twinstep.stores.money import money
from twinstep.stores.verifier import Verified, invalid_notice, invalid_receipt, require_library

if TYPE_CHECKING:
    from appstoreserverlibrary.models.JWSTransactionDecodedPayload import (
        JWSTransactionDecodedPayload as Signed,
    )
    from appstoreserverlibrary.signed_data_verifier import SignedDataVerifier

APPLE = "apple"
_WHOLE_REFUND = 100_000
"""In `revocationPercentage`, which counts thousandths of a percent."""
_ACTED_ON = ("ONE_TIME_CHARGE", "REFUND", "REFUND_REVERSED")
# Not the loop's own threads, which look up host names: a revocation check can block for a minute.
_THREADS = ThreadPoolExecutor(8, "apple")

T = TypeVar("T")


class _Envelope(BaseModel):
    signedPayload: str


class AppStore:
    def __init__(
        self, roots: Sequence[Path], *, online_checks: bool, bundle_id: str, app_id: int
    ) -> None:
        if not roots:
            raise Misconfigured("set TWINSTEP_APPLE_ROOTS to the file of Apple's root certificate")
        require_library("appstoreserverlibrary")
        self._roots = [root for path in roots for root in read_certificates(path)]
        self._online_checks, self._bundle_id, self._app_id = online_checks, bundle_id, app_id

    async def verify_receipt(self, receipt: str) -> Verified:
        return await asyncio.get_running_loop().run_in_executor(_THREADS, self._receipt, receipt)

    async def verify_notice(self, body: bytes, headers: Mapping[str, str]) -> Verified:
        try:
            signed = _Envelope.model_validate_json(body).signedPayload
        except ValidationError:
            raise invalid_notice("it has no `signedPayload`, as version 2 does") from None
        return await asyncio.get_running_loop().run_in_executor(_THREADS, self._notice, signed)

    def _receipt(self, receipt: str) -> Verified:
        if receipt.count(".") != 2:
            raise invalid_receipt("send StoreKit 2's signed transaction, not the app's receipt")
        signed = self._verify(
            lambda verifier: verifier.verify_and_decode_signed_transaction(receipt), invalid_receipt
        )
        if not (signed.transactionId and signed.productId):
            raise invalid_receipt("it is not a transaction")
        if signed.revocationDate is not None:
            raise invalid_receipt("Apple has refunded it")
        if _is_shared(signed):
            raise invalid_receipt("it came by Family Sharing, and was not paid for")
        return Verified([_payment(signed)])

    def _notice(self, payload: str) -> Verified:
        def decode(verifier: "SignedDataVerifier") -> "tuple[str, int | None, Signed | None]":
            notice = verifier.verify_and_decode_notification(payload)
            inner = notice.data.signedTransactionInfo if notice.data else None
            signed = verifier.verify_and_decode_signed_transaction(inner) if inner else None
            return notice.rawNotificationType or "", notice.signedDate, signed

        kind, signed_at_ms, signed = self._verify(decode, invalid_notice)
        if kind not in _ACTED_ON:
            return Verified()
        if not (signed and signed.transactionId and signed_at_ms):
            raise invalid_notice("it names no transaction")
        if _is_shared(signed):
            return Verified()
        if kind == "ONE_TIME_CHARGE" and signed.revocationDate is None:
            return Verified([_payment(signed)])
        part = _WHOLE_REFUND if signed.revocationPercentage is None else signed.revocationPercentage
        share = Fraction(0 if kind == "REFUND_REVERSED" else part, _WHOLE_REFUND)
        refund = RefundNotice(
            store=APPLE, order=_order(signed), share=share, at=_time(signed_at_ms), reason=kind
        )
        return Verified(refunds=[refund])

    def _verify(
        self, decode: "Callable[[SignedDataVerifier], T]", invalid: Callable[[str], Rejected]
    ) -> T:
        from appstoreserverlibrary import signed_data_verifier as library

        why = "it is not signed by Apple"
        for verifier in self._verifiers:
            try:
                return decode(verifier)
            except library.VerificationException as error:
                status = error.status
            except Exception:  # The library lets built-in errors out of a field of the wrong type.
                raise invalid("it is malformed") from None
            if status == library.VerificationStatus.RETRYABLE_VERIFICATION_FAILURE:
                raise Unavailable("Apple's certificate revocation service cannot be reached")
            if status not in (status.INVALID_ENVIRONMENT, status.INVALID_APP_IDENTIFIER):
                break
            why = "it is for another app or environment"
        raise invalid(why)

    @cached_property
    def _verifiers(self) -> "list[SignedDataVerifier]":
        from appstoreserverlibrary.models.Environment import Environment
        from appstoreserverlibrary.signed_data_verifier import SignedDataVerifier

        # App Review buys in the sandbox from production servers. Never add Xcode or LocalTesting:
        # for those the library checks no signature.
        return [
            SignedDataVerifier(
                self._roots, self._online_checks, environment, self._bundle_id, self._app_id
            )
            for environment in (Environment.PRODUCTION, Environment.SANDBOX)
        ]


def _payment(signed: "Signed") -> Payment:
    price = None
    if signed.price is not None and signed.currency:
        price = money(Fraction(signed.price, 1000), signed.currency)
    return Payment(
        store=APPLE,
        order=_order(signed),
        product=signed.productId,
        quantity=signed.quantity or 1,
        price=price,
        account_token=signed.appAccountToken.lower() if signed.appAccountToken else None,
        sandbox=signed.rawEnvironment != "Production",
        paid_at=_time(signed.purchaseDate) if signed.purchaseDate else None,
    )


def _order(signed: "Signed") -> str:
    # Restoring a non-consumable can give it a new id, and nothing more is paid.
    original = signed.originalTransactionId if signed.rawType == "Non-Consumable" else None
    return str(original or signed.transactionId)


def _is_shared(signed: "Signed") -> bool:
    return signed.rawInAppOwnershipType == "FAMILY_SHARED"


def _time(ms: int) -> datetime:
    return to_datetime(ms * 1000)


def read_certificates(path: Path) -> list[bytes]:
    """As DER, which is how Apple publishes them. PEM will do too."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    try:
        data = path.read_bytes()
        if b"-----BEGIN" in data:
            found = x509.load_pem_x509_certificates(data)
        else:
            found = [x509.load_der_x509_certificate(data)]
    except OSError as error:
        raise Misconfigured(f"TWINSTEP_APPLE_ROOTS: {path}: {error.strerror}") from error
    except ValueError as error:
        raise Misconfigured(f"TWINSTEP_APPLE_ROOTS: {path} is not a certificate") from error
    return [each.public_bytes(Encoding.DER) for each in found]
