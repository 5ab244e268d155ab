"""A dispatcher hands one line of JSON to something outside this process."""

import sys
from collections.abc import Callable
from typing import Protocol

from pydantic import BaseModel, Field

from twinstep.core.errors import Unavailable
from twinstep.core.steps import Applied, Outcome

MAX_OUTPUT_BYTES = 1024 * 1024
"""The most that a service or program may answer to one message."""


class Dispatcher(Protocol):
    async def __call__(self, line: str, *, key: str) -> Outcome:
        """Raises Unavailable unless the line was acknowledged or refused in time.

        The key is the same for every copy of the message.
        """

    async def close(self) -> None: ...


class CannotPrint(Unavailable):
    """Standard output takes no more, as on a full disk or under `| head`."""


def print_bytes(output: bytes) -> None:
    try:
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()
    except OSError as error:
        raise CannotPrint(f"cannot print: {error.strerror}") from error


class Echo:
    """Prints each line, and acknowledges it."""

    def __init__(self, on_output: Callable[[bytes], None] = print_bytes) -> None:
        self._on_output = on_output

    async def __call__(self, line: str, *, key: str) -> Outcome:
        self._on_output(f"{line}\n".encode())
        return Applied()

    async def close(self) -> None:
        """It holds nothing."""


class Refusal(BaseModel):
    """A refusal moves money back, so only one of exactly this shape is believed."""

    code: str = Field(pattern=r"^\S{1,100}$")
    detail: object = ""

    @property
    def short_detail(self) -> str:
        return self.detail[:500] if isinstance(self.detail, str) else ""
