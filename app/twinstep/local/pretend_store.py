"""A store that believes every receipt. Only `dev` adds it, and no bundle holds this package."""

import re
from collections.abc import Mapping

from twinstep.core.payments import Payment
from twinstep.stores.verifier import Verified, invalid_notice, invalid_receipt

PRETEND = "pretend"
_RECEIPT = re.compile(r"([!-~]{1,255}):([A-Za-z0-9-]{1,64})")


class PretendStore:
    async def verify_receipt(self, receipt: str) -> Verified:
        """`gems_1000:17` is order 17, of that pack at its list price."""
        parts = _RECEIPT.fullmatch(receipt)
        if not parts:
            raise invalid_receipt("the pretend store's are PACK:ORDER, as in gems_1000:17")
        return Verified([Payment(store=PRETEND, order=parts[2], pack=parts[1])])

    async def verify_notice(self, body: bytes, headers: Mapping[str, str]) -> Verified:
        raise invalid_notice("the pretend store sends none, so refund by the admin's route")
