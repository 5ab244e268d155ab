"""Who a member of staff is, why they act, and the log of what they did."""

from datetime import datetime
from typing import Annotated

from fastapi import Depends, Header, Query
from pydantic import BaseModel, ConfigDict, Field

from twinstep.api.routing import CurrentCaller, CurrentPaging, CurrentRuntime, admin_router, open_to
from twinstep.core.gift_cap import GiftCap
from twinstep.core.limits import MAX_KEY_LENGTH
from twinstep.core.paging import Entries
from twinstep.core.payments import MAX_REASON_LENGTH
from twinstep.core.roles import Role
from twinstep.operations.staff_log import ActView

admin = admin_router()

Reason = Annotated[
    str | None,
    Field(
        max_length=MAX_REASON_LENGTH,
        description="For the staff log. No player sees it, and a key is not bound to it.",
        examples=["Ticket 4821"],
    ),
]
OptionalKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=MAX_KEY_LENGTH,
        description="Repeats that share one are one act.",
    ),
]


class Why(BaseModel):
    """The optional body of a route that needs no other."""

    model_config = ConfigDict(strict=True)

    reason: Reason = None


async def _reason(why: Why | None = None) -> Reason:
    return why.reason if why else None


GivenReason = Annotated[Reason, Depends(_reason)]


class StaffMember(BaseModel):
    actor: str = Field(examples=["support-1"])
    role: Role
    gift_cap: GiftCap | None = Field(description="Null unless the role is `support`.")


@admin.get("/me", openapi_extra=open_to("read"))
async def get_own_role(caller: CurrentCaller, runtime: CurrentRuntime) -> StaffMember:
    """What this token may do."""
    assert caller.role is not None
    cap = runtime.settings.support_gift_cap if caller.role == "support" else None
    return StaffMember(actor=caller.player, role=caller.role, gift_cap=cap)


@admin.get("/log", openapi_extra=open_to("read"))
async def get_staff_log(
    runtime: CurrentRuntime,
    paging: CurrentPaging,
    since: Annotated[datetime | None, Query(description="In UTC, unless it has an offset.")] = None,
    until: Annotated[datetime | None, Query(description="Not included.")] = None,
) -> Entries[ActView]:
    """Every act of staff, newest first."""
    return await runtime.staff_log.page(paging, since=since, until=until)
