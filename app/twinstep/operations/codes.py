"""What staff do with codes: make them, look one up and withdraw it."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from twinstep.core.acts import Act
from twinstep.core.audit import Operation
from twinstep.core.backoff import Backoff
from twinstep.core.clock import to_datetime
from twinstep.core.codec import JsonObject
from twinstep.core.errors import Conflict, Rejected
from twinstep.core.ports import Clock, Store
from twinstep.core.reading import read_row
from twinstep.core.renames import Renames
from twinstep.core.rows import MAX_COMMIT_WRITES, Put, Row, Write, next_version, version_of
from twinstep.economy.catalog import Catalog
from twinstep.economy.codes.model import Code
from twinstep.economy.codes.spelling import MAX_LENGTH, MIN_LENGTH, code_id, essence, random_code
from twinstep.economy.fields import unknown
from twinstep.operations.staff_log import StaffLog

_TRIES = 30  # A withdrawal may have to get in between the redemptions of a rush.


class CodeView(BaseModel):
    id: str = Field(description="As in the staff log and in a player's list of codes.")
    product: str = Field(examples=["launch_gift"])
    status: Literal["live", "used_up", "expired", "withdrawn"]
    max_uses: int | None
    uses: int | None = Field(description="Counted only under a cap.")
    created_at: datetime | None
    expires_at: datetime | None
    withdrawn_at: datetime | None
    player: str | None = Field(description="Who used it, if only one may.")
    transaction: str | None


class CodeDesk:
    def __init__(self, store: Store, clock: Clock, log: StaffLog) -> None:
        self._store = store
        self._clock = clock
        self._log = log

    def draft(
        self, catalog: Catalog, product: str, max_uses: int | None, expires_at: datetime | None
    ) -> Code:
        """The terms of new codes. Raises Rejected if no player could redeem one."""
        if product not in catalog.products:
            raise Rejected("product_not_found", unknown("product", product, catalog.products))
        now, expiry = self._now(), expires_at and catalog.instant(expires_at)
        if expiry and expiry <= now:
            raise Rejected("invalid_request", f"The expiry {expires_at} has already passed.")
        if (ends := catalog.products[product].ends_at) and catalog.instant(ends) <= now:
            raise Rejected("invalid_request", f"The sale of {product} ended at {ends}.")
        first_id = catalog.renames.first("products", product)
        return Code(product=first_id, created_at=now, expires_at=expiry, max_uses=max_uses)

    async def create(self, text: str, terms: Code, act: Act) -> None:
        """A repeat on the same terms changes nothing."""
        if not (MIN_LENGTH <= len(essence(text)) <= MAX_LENGTH and essence(text).isprintable()):
            size = f"{MIN_LENGTH} to {MAX_LENGTH} printable characters"
            raise Rejected("invalid_request", f"A code has {size}, apart from spaces and dashes.")
        name, conflicts = code_id(text), Backoff(_TRIES)
        while not (row := await self._row(name)):
            logged = self._log.writes(act, {"id": name, **_details(terms)})
            try:
                return await self._store.commit([self._put(name, terms, None), *logged])
            except Conflict as conflict:
                await conflicts.pause_or_raise(conflict)
        if (earlier := Code.of(row)).withdrawn_at:
            raise Rejected("code_exists", "That code was withdrawn, and cannot be made again.")
        if _details(earlier) != _details(terms):
            raise Rejected("code_exists", "That code exists already, on other terms.")
        return None

    async def generate(self, count: int, terms: Code, act: Act) -> AsyncIterator[Sequence[str]]:
        """Random codes, some at a time and only once they are stored."""
        await self._log.record(act, {"count": count, **_details(terms)})
        for done in range(0, count, MAX_COMMIT_WRITES):
            texts = [random_code() for _ in range(min(MAX_COMMIT_WRITES, count - done))]
            await self._store_new([self._put(code_id(text), terms, None) for text in texts])
            yield texts

    async def _store_new(self, writes: Sequence[Write]) -> None:
        conflicts = Backoff(_TRIES)
        while True:
            try:
                return await self._store.commit(writes)
            except Conflict as conflict:
                # Nobody else knows these codes, so it was this very commit, whose reply was lost.
                if await self._store.read([writes[0].key]):
                    return None
                await conflicts.pause_or_raise(conflict)

    async def find(self, typed: str, renames: Renames) -> CodeView:
        name = code_id(typed)
        if not (row := await self._row(name)):
            raise _not_found()
        return self._view(name, Code.of(row), renames)

    async def withdraw(self, typed: str, renames: Renames, act: Act) -> CodeView:
        """What it has given stays given. A repeat changes nothing."""
        name, conflicts = code_id(typed), Backoff(_TRIES)
        while row := await self._row(name):
            code = Code.of(row)
            try:
                if not code.withdrawn_at:
                    code.withdrawn_at = self._now()
                    logged = self._log.writes(act, {"id": name, "code": typed, **_details(code)})
                    await self._store.commit([self._put(name, code, row), *logged])
                return self._view(name, code, renames)
            except Conflict as conflict:
                await conflicts.pause_or_raise(conflict)
        raise _not_found()

    async def _row(self, name: str) -> Row | None:
        key = Code.key("", name)
        return await read_row(self._store, key)

    def _put(self, name: str, code: Code, read: Row | None) -> Put:
        version = next_version(self._clock.now_us(), read)
        row = Row(Code.key("", name), version, code.model_dump_json(exclude_defaults=True))
        return Put(row, version_of(read))

    def _view(self, name: str, code: Code, renames: Renames) -> CodeView:
        refusal, used_by = code.refusal(self._now()), Operation.parse(code.operation or "")
        worked_out = {
            "id": name,
            "status": refusal.code.removeprefix("code_") if refusal else "live",
            "uses": code.uses if code.max_uses else None,
            "transaction": used_by.transaction if used_by else None,
        }
        return CodeView.model_validate(code.translate_ids(renames.today).model_dump() | worked_out)

    def _now(self) -> datetime:
        return to_datetime(self._clock.now_us())


def _details(code: Code) -> JsonObject:
    terms = {"product", "max_uses", "expires_at"}
    return code.model_dump(mode="json", include=terms, exclude_none=True)


def _not_found() -> Rejected:
    return Rejected("code_not_found", "There is no such code.")
