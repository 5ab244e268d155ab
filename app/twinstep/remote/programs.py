"""Dispatchers for programs in any language. No shell is involved."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from pydantic import Field, ValidationError

from twinstep.core.answers import Answer, Answered, first_fault
from twinstep.core.errors import Unavailable
from twinstep.core.steps import Applied, Outcome, Refused
from twinstep.remote.child import Child
from twinstep.remote.dispatch import MAX_OUTPUT_BYTES, Refusal

_EXIT_WITHIN_S = 2


class Crashed(Unavailable):
    """The program died or hung without answering."""


class _ProgramRefusal(Refusal):
    # Not `code`: a failing program may well print some other system's error, which has one.
    code: str = Field(alias="refused", pattern=r"^\S{1,100}$")


class _Program:
    def __init__(self, command: Sequence[str], timeout_s: float, concurrency: int) -> None:
        self._command = command
        self._name = command[0]
        self._timeout_s = timeout_s
        self._places = asyncio.Semaphore(concurrency)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        try:
            # The clock starts with the turn, or a busy program would be killed for its queue.
            async with self._places, asyncio.timeout(self._timeout_s):
                yield
        except TimeoutError as error:
            raise Crashed(f"{self._name} gave no answer in {self._timeout_s:g} s") from error

    def _check_size(self, child: Child) -> None:
        if child.overflowed:
            raise Unavailable(f"{self._name} printed more than {MAX_OUTPUT_BYTES} bytes")


class Exec(_Program):
    """Starts a process for each line. Exit status 0 acknowledges it."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        timeout_s: float,
        concurrency: int,
        on_output: Callable[[bytes], None] | None = None,
        results: bool = False,
    ) -> None:
        super().__init__(command, timeout_s, concurrency)
        self._results = results
        self._on_output = on_output

    async def __call__(self, line: str, *, key: str) -> Outcome:
        async with self._turn():
            child = Child(self._command)
            try:
                child.write(f"{line}\n".encode(), last=True)
                await child.wait()
            finally:
                await child.kill()

        self._check_size(child)
        if self._on_output:
            self._on_output(bytes(child.output))
        if not child.status:
            return Answered(body=bytes(child.output)) if self._results else Applied()
        if child.status < 0:
            raise Crashed(f"{self._name} was killed by signal {-child.status}")
        if refusal := _refusal_in(child.output):
            return refusal
        raise Unavailable(f"{self._name} exited with status {child.status}")

    async def close(self) -> None:
        """Each process has ended with its message."""


class Stdio(_Program):
    """Keeps processes that answer each line with a line. An empty one acknowledges."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        timeout_s: float,
        concurrency: int,
        replace_after_error: bool = False,
        results: bool = False,
    ) -> None:
        super().__init__(command, timeout_s, concurrency)
        self._results = results
        self._replace_after_error = replace_after_error
        self._idle: list[Child] = []

    async def __call__(self, line: str, *, key: str) -> Outcome:
        async with self._turn():
            child = await self._idle_child() or Child(self._command)
            reusable = False
            try:
                answer = await self._ask(child, line)
                outcome = (_refusal_in(answer) or self._answer_in(answer)) if answer else Applied()
                reusable = outcome is not None or not self._replace_after_error
            finally:
                if reusable:
                    self._idle.append(child)
                else:
                    await child.kill()
        if outcome is None:
            raise Unavailable(f"{self._name} answered {answer.decode(errors='replace')[:200]!r}")
        return outcome

    async def close(self) -> None:
        children, self._idle = self._idle, []
        await asyncio.gather(*map(self._retire, children))

    def _answer_in(self, line: bytes) -> Answered | None:
        """It is checked here too, since a line of any other shape may be a stray log line."""
        if not self._results:
            return None
        try:
            Answer.read(line)
        except ValueError as error:
            fault = first_fault(error)[:300]
            raise Unavailable(
                f"{self._name} gave an answer that cannot be used: {fault}"
            ) from error
        return Answered(body=line)

    async def _idle_child(self) -> Child | None:
        while self._idle:
            child = self._idle.pop()
            # A line that nobody asked for would be taken as the answer to the next message.
            if child.status is None and not child.output:
                return child
            await child.kill()
        return None

    async def _ask(self, child: Child, line: str) -> bytes:
        child.write(f"{line}\n".encode())
        await child.wait(or_until=lambda: b"\n" in child.output)
        self._check_size(child)
        answer, newline, child.output = child.output.partition(b"\n")
        if not newline:
            raise Crashed(f"{self._name} ended with status {child.status} before it answered")
        return bytes(answer).removesuffix(b"\r")

    async def _retire(self, child: Child) -> None:
        try:
            child.write(b"", last=True)
            with suppress(TimeoutError):
                async with asyncio.timeout(_EXIT_WITHIN_S):
                    await child.wait()
        finally:
            await child.kill()


def _refusal_in(output: bytes | bytearray) -> Refused | None:
    try:
        refusal = _ProgramRefusal.model_validate_json(output)
    except ValidationError:
        return None
    return Refused(refusal.code, refusal.short_detail)
