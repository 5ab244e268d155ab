"""A transaction as its player sees it, and the HTTP answer that goes with each status."""

from typing import Any
from urllib.parse import quote

import orjson
from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field

from twinstep.api.problems import Problem, problem_response, problems
from twinstep.core.codec import JsonObject
from twinstep.core.transaction import Status, StepStatus, Transaction


class StepView(BaseModel):
    action: str
    status: StepStatus
    result: JsonObject | None = None


class Prize(BaseModel):
    model_config = ConfigDict(extra="allow")

    item: str = Field(description="An item's id; or, by `kind`, a currency's or a bundle's name.")
    count: int
    tier: str


class Became(BaseModel):
    """An `item` and its `count`, or a `currency` and its `amount`."""

    item: str | None = None
    count: int | None = None
    currency: str | None = None
    amount: int | None = None
    new: bool = Field(default=False, description="Whether the player had none of this item.")
    inbox: str | None = Field(None, description="The entry where it waits, if it did not fit.")


class Received(BaseModel):
    new: bool = Field(description="Whether it gave an item that the player had none of.")
    became: list[Became]


class TransactionView(BaseModel):
    model_config = ConfigDict(
        title="Transaction",
        json_schema_extra={
            "examples": [
                {
                    "id": "9f2c4e7a1b3d5f60718293a4b5c6d7e8",
                    "status": "completed",
                    "product": "pull_1",
                    "steps": [
                        {"action": "wallet.withdraw", "status": "applied"},
                        {"action": "lottery.draw", "status": "applied"},
                        {"action": "inventory.grant", "status": "applied"},
                    ],
                    "prizes": [{"item": "potion", "count": 1, "tier": "common"}],
                }
            ]
        },
    )

    id: str
    status: Status
    product: str | None = None
    code: str | None = Field(None, description="Why it was refused.")
    steps: list[StepView]
    prizes: list[Prize] = Field(description="In the order drawn. Once shown, they never change.")
    received: list[Received | None] | None = Field(
        None, description="Once completed: what each prize became. Null for a service's prize."
    )


class Refusal(Problem):
    id: str
    transaction: TransactionView


OUTCOMES: dict[int | str, dict[str, Any]] = {
    200: {"model": TransactionView, "description": "Completed. A repeat gives the same answer."},
    202: {"model": TransactionView, "description": "Stored, and will finish. Poll `Location`."},
    409: {"model": Refusal, "description": "Refused for good. Nothing was charged."},
    **problems(400, 413, 429),
}


def view(transaction: Transaction) -> JsonObject:
    """Fits TransactionView. It is built by hand because every purchase pays for it."""
    shown: JsonObject = {"id": transaction.id, "status": transaction.status}
    if transaction.product:
        shown["product"] = transaction.product
    if transaction.refusal and transaction.final:
        shown["code"] = transaction.refusal.code
    shown["steps"] = [
        {"action": step.action, "status": step.status}
        | ({"result": step.shown_result} if step.result else {})
        for step in transaction.steps
    ]
    shown["prizes"] = transaction.prizes
    if received := transaction.received:
        shown["received"] = received
    return shown


def outcome_response(request: Request, transaction: Transaction) -> Response:
    # It holds both a proxy's prefix and that of a mount.
    prefix = quote(request.scope.get("root_path", "").rstrip("/"))
    shown, headers = view(transaction), {"Location": f"{prefix}/v1/transactions/{transaction.id}"}
    if transaction.refusal and transaction.final:
        code, detail = transaction.refusal.code, transaction.refusal.detail
        detail = detail or "The transaction was refused, and nothing was charged."
        return problem_response(409, code, detail, headers, id=transaction.id, transaction=shown)
    status = 200 if transaction.final else 202
    return Response(orjson.dumps(shown), status, headers, "application/json")
