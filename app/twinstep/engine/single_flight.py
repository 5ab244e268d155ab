"""Lets the copies of one transaction that arrive together share one piece of work."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from twinstep.core.errors import Unavailable

T = TypeVar("T")


@dataclass
class _Flight(Generic[T]):
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    callers: int = 0
    results: list[T] = field(default_factory=list)
    failure: Exception | None = None


class SingleFlight(Generic[T]):
    """Callers under one key go in turn. The first result that is `shareable` serves the rest."""

    def __init__(self, shareable: Callable[[T], bool] = lambda _: True) -> None:
        self._shareable = shareable
        self._flights: dict[str, _Flight[T]] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._flights

    async def share(
        self,
        key: str,
        work: Callable[[], Awaitable[T]],
        spared: Callable[[T], None] = lambda _: None,
    ) -> T:
        """`spared` hears of a result that came from another caller's work."""
        flight = self._flights.setdefault(key, _Flight())
        flight.callers += 1
        try:
            async with flight.lock:
                if flight.failure:
                    raise Unavailable(f"another copy has just failed: {flight.failure!r}")
                if flight.results and self._shareable(flight.results[-1]):
                    spared(flight.results[-1])
                else:
                    flight.results.append(await work())
                return flight.results[-1]
        except Exception as error:
            flight.failure = flight.failure or error
            raise
        finally:
            flight.callers -= 1
            if not flight.callers:
                del self._flights[key]
