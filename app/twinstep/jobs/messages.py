"""Jobs, as they are queued."""

from dataclasses import dataclass
from typing import Any

import orjson
from pydantic_core import to_jsonable_python

from twinstep.core.codec import Codec
from twinstep.core.errors import Rejected
from twinstep.core.limits import MAX_BODY_BYTES, MAX_NESTING, is_deeper
from twinstep.worker.replies import ReplyTo


@dataclass(frozen=True, slots=True)
class JobMessage:
    id: str
    job: str
    payload: Any
    has_copies: bool = False
    """Whether it is hedged or keyed, so that its copies must be told that one of them has run."""
    reply_to: ReplyTo | None = None
    waits: int = 0
    """How often it has been sent again to wait for a lease."""


JOB_MESSAGES = Codec(JobMessage, extra="ignore")


def to_sendable(value: object, what: str) -> Any:
    """The value as plain JSON data. Raises Rejected unless a queue can carry it unchanged."""
    try:
        data = to_jsonable_python(value)
        encoded = orjson.dumps(data)
    except (TypeError, ValueError) as error:
        raise Rejected("invalid_request", f"{what} is not JSON: {error}") from error
    if len(encoded) > MAX_BODY_BYTES:
        raise Rejected("too_large", f"{what} is over {MAX_BODY_BYTES} bytes")
    if is_deeper(data, MAX_NESTING):
        raise Rejected("invalid_request", f"{what} is nested more than {MAX_NESTING} deep")
    if orjson.loads(encoded) != data:
        raise Rejected("invalid_request", f"{what} holds NaN or infinity, which JSON cannot")
    return data
