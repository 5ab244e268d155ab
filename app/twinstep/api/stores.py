"""The routes by which a player presents a receipt, and a store sends a notification."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from twinstep.api.packs import credit_response
from twinstep.api.problems import problems
from twinstep.api.routing import CurrentCaller, CurrentRuntime, player_router, read_bytes
from twinstep.api.transactions import CurrentOptions
from twinstep.api.views import OUTCOMES

router = player_router("shop")
notifications = APIRouter(prefix="/v1", tags=["stores"])

_MAX_NOTICE_BYTES = 256 * 1024


class Receipt(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    store: str = Field(examples=["apple"])
    receipt: str = Field(
        description="Apple's signed transaction, or Google's purchase token.",
        examples=["eyJhbGciOiJFUzI1NiJ9.e30.c2ln"],
    )


@router.post("/orders", responses=OUTCOMES | problems(404))
async def present_receipt(
    caller: CurrentCaller,
    body: Receipt,
    runtime: CurrentRuntime,
    options: CurrentOptions,
    request: Request,
) -> Response:
    """Credit an order that was paid in a store. It is safe to repeat, and needs no key."""
    outcome = await runtime.store_orders.present(
        caller.player, body.store, body.receipt, options=options
    )
    return credit_response(request, outcome)


@notifications.post(
    "/stores/{store}/notifications",
    response_description="It is durable, or needed no action.",
    responses=problems(404, 413, 422, 429, 503),
)
async def hear_notification(
    store: Annotated[str, Path(examples=["stripe"])],
    runtime: CurrentRuntime,
    options: CurrentOptions,
    request: Request,
) -> dict[str, bool]:
    """What Apple, Google's Pub/Sub or Stripe sends, under its own signature."""
    body = await read_bytes(request, _MAX_NOTICE_BYTES)
    await runtime.store_orders.hear(store, body, request.headers, options=options)
    return {"received": True}
