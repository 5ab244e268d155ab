"""Packs, and the admin's routes for orders. Each is safe to repeat with no Idempotency-Key."""

from bisect import bisect_right
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from typing import Annotated

from fastapi import Path, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from twinstep.api.problems import problems
from twinstep.api.routing import (
    CurrentCaller,
    CurrentPaging,
    CurrentRuntime,
    PlayerId,
    admin_router,
    open_to,
    player_router,
)
from twinstep.api.staff import Reason as StaffReason
from twinstep.api.transactions import CurrentOptions
from twinstep.api.views import OUTCOMES, outcome_response
from twinstep.core.acts import Act
from twinstep.core.errors import Rejected
from twinstep.core.limits import MAX_AMOUNT, MAX_QUANTITY
from twinstep.core.paging import Entries, cursor_at
from twinstep.core.payments import MAX_ORDER_LENGTH, MAX_REASON_LENGTH, ORDER_PATTERN, Money
from twinstep.core.transaction import Transaction
from twinstep.economy.fields import MAX_NAME_LENGTH, NAME_PATTERN, Name
from twinstep.economy.mechanics import BUILT_IN_ACTIONS
from twinstep.economy.packs.accounts import issue_token
from twinstep.economy.packs.held import HeldOrder, Reason, list_held
from twinstep.economy.packs.views import OrderView, PackView, list_packs, order_view, transaction_of

router = player_router("shop")
admin = admin_router()

_LISTING = "packs"
_CODE_OF_REASON: dict[Reason, str] = {"unknown_pack": "pack_not_found"}

StoreName = Annotated[str, Path(pattern=NAME_PATTERN, max_length=MAX_NAME_LENGTH)]
OrderInPath = Annotated[str, Path(pattern=ORDER_PATTERN, max_length=MAX_ORDER_LENGTH)]


class Packs(Entries[PackView]):
    account_token: str = Field(
        description="Hand it to the store with each purchase. It binds the order to this player.",
        examples=["7c9e6679-7425-40de-944b-e07fc1f90ae7"],
    )


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class PricePaid(_Body):
    amount: int = Field(ge=0, le=MAX_AMOUNT, description="In minor units.", examples=[1200])
    currency: str = Field(pattern="^[A-Z]{3}$", examples=["JPY"])


class AdminOrder(_Body):
    player: PlayerId
    store: Name = Field(examples=["steam"])
    order: str = Field(pattern=ORDER_PATTERN, max_length=MAX_ORDER_LENGTH, examples=["480-17"])
    pack: Name = Field(examples=["gems_1000"])
    quantity: int | None = Field(None, ge=1, le=MAX_QUANTITY, description="Default: 1.")
    price: PricePaid | None = Field(None, description="Of all of it. Default: the list price.")
    sandbox: bool = False
    reason: StaffReason = None


class AdminRefund(_Body):
    reason: str = Field(pattern=r"\S", max_length=MAX_REASON_LENGTH, examples=["Chargeback"])
    percent: float = Field(
        100, ge=0, le=100, description="Of the order, refunded in all. 0 reverses a refund."
    )


class AdminOrderView(OrderView):
    reason: str | None = Field(None, description="Of its latest refund, or why it is held.")


class HeldOrderView(BaseModel):
    store: str
    order: str
    player: str | None
    product: str | None = Field(description="The store's product id.")
    pack: str | None
    quantity: int
    price: Money | None
    sandbox: bool
    account_token: str | None
    reason: Reason
    detail: str
    at: datetime


def credit_response(request: Request, outcome: Transaction | HeldOrder) -> Response:
    if isinstance(outcome, HeldOrder):
        code = _CODE_OF_REASON.get(outcome.reason, "order_held")
        raise Rejected(code, f"{outcome.detail} The order is kept for an operator.")
    return outcome_response(request, outcome)


@router.get("/packs")
async def get_packs(caller: CurrentCaller, runtime: CurrentRuntime, paging: CurrentPaging) -> Packs:
    """What is sold for real money, in order of id, with what is left for this player."""
    player = runtime.player(caller.player)
    ids = sorted(player.catalog.packs)
    start = bisect_right(ids, paging.place(_LISTING) or "")
    page = ids[start : start + paging.limit]
    return Packs(
        account_token=await issue_token(player),
        # The arguments of a studio's own steps may not be meant for players.
        entries=await list_packs(player, page, BUILT_IN_ACTIONS),
        next=cursor_at(_LISTING, page[-1]) if start + len(page) < len(ids) else None,
    )


@admin.post("/orders", responses=OUTCOMES | problems(404))
async def credit_order(
    body: AdminOrder,
    caller: CurrentCaller,
    runtime: CurrentRuntime,
    options: CurrentOptions,
    request: Request,
) -> Response:
    """Credit an order that you have verified, or finish one that is held."""
    act = Act("order", caller.player, body.reason)
    outcome = await runtime.payments.credit_as_admin(
        body.player,
        body.store,
        body.order,
        body.pack,
        body.quantity,
        Money(body.price.amount, body.price.currency) if body.price else None,
        sandbox=body.sandbox,
        options=replace(options, act=act),
    )
    if isinstance(outcome, HeldOrder):  # No transaction began, so none has logged it.
        held = body.model_dump(include={"store", "order", "pack"}) | {"held": outcome.reason}
        await runtime.staff_log.record(act, held, player=body.player, key="")
    return credit_response(request, outcome)


@admin.post("/orders/{store}/{order:path}/refund", responses=OUTCOMES | problems(404))
async def refund_order(
    store: StoreName,
    order: OrderInPath,
    body: AdminRefund,
    caller: CurrentCaller,
    runtime: CurrentRuntime,
    options: CurrentOptions,
    request: Request,
) -> Response:
    """Take back what an order gave. It moves no real money, and the order need not have come."""
    share = Fraction(str(round(body.percent, 9))) / 100
    options = replace(options, act=Act("refund", caller.player, body.reason))
    done = await runtime.payments.refund_as_admin(store, order, share, body.reason, options=options)
    return outcome_response(request, done)


@admin.get("/orders/{store}/{order:path}", responses=problems(404), openapi_extra=open_to("read"))
async def get_order(
    store: StoreName, order: OrderInPath, runtime: CurrentRuntime
) -> AdminOrderView:
    """What became of an order, by any of the ids that its store gave it."""
    facts = await runtime.payments.find(store, order)
    order_now = facts.order.translate_ids(runtime.catalogs.current.catalog.renames.today)
    shown = AdminOrderView(**dict(order_view(store, facts.id, order_now)))
    shown.reason = facts.order.notice.reason if facts.order.notice else None
    if facts.guard:
        shown.player, shown.transaction = facts.guard.player, transaction_of(facts.guard.operation)
    elif facts.held:
        held = _held_view(HeldOrder.of(facts.held))
        for field in ("player", "pack", "quantity", "price", "sandbox"):
            setattr(shown, field, getattr(held, field))
        if facts.order.share < 1:
            shown.status, shown.reason = "held", held.reason
    elif not facts.order.share:
        raise Rejected("order_not_found", "No order of this store has that id.")
    return shown


@admin.get("/held-orders", openapi_extra=open_to("read"))
async def get_held_orders(runtime: CurrentRuntime, paging: CurrentPaging) -> Entries[HeldOrderView]:
    """Orders that were paid and could not be credited. `POST /v1/admin/orders` finishes one."""
    page = await list_held(runtime.store, paging)
    return Entries(entries=[_held_view(held) for held in page.entries], next=page.next)


def _held_view(held: HeldOrder) -> HeldOrderView:
    fields = held.model_dump()
    return HeldOrderView.model_validate(fields["payment"] | fields)
