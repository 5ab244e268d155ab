"""How far each of the catalogue's limits has been used."""

from datetime import datetime

from pydantic import BaseModel, Field

from twinstep.core.paging import Entries, Paging, cursor_at
from twinstep.core.state import translate_name
from twinstep.economy.limits.steps import written_limits
from twinstep.economy.mechanic import Player

_LISTING = "limits"


class LimitView(BaseModel):
    counter: str = Field(examples=["daily_pull"])
    everyone: bool = Field(description="Whether it counts all players' purchases together.")
    used: int
    max: int = Field(description="The highest that any product gives it.")
    resets_at: datetime | None


async def get_limits(player: Player, paging: Paging) -> Entries[LimitView]:
    """Every counter in the catalogue, in its current period: this player's, and everyone's."""
    catalog, after = player.catalog, paging.place(_LISTING) or ""
    by_max = sorted(written_limits(catalog), key=lambda step: step.max)
    steps = {f"{step.counter}/{step.tally.kind}": step for step in by_max}
    names = sorted(name for name in steps if name > after)
    page = {}
    for step in (steps[name] for name in names[: paging.limit]):
        row, ends_at = step.period(catalog, player.now)
        stored = translate_name(step.tally.kind, row, catalog.renames.first)
        page[step.tally.key(player.id, stored)] = step, ends_at
    rows = await player.store.read(page)
    entries = [
        LimitView(
            used=step.tally.of(rows.get(key)).used,
            resets_at=ends_at,
            **step.model_dump(include={"counter", "everyone", "max"}),
        )
        for key, (step, ends_at) in page.items()
    ]
    more = len(names) > paging.limit
    cursor = cursor_at(_LISTING, names[paging.limit - 1]) if more else None
    return Entries(entries=entries, next=cursor)
