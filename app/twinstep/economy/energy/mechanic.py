"""Energy: its steps, its checks and what its player sees."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel, Field

from twinstep.core.clock import to_us
from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Comparison, Difference, Phrase, Section
from twinstep.economy.energy.audit import RULES
from twinstep.economy.energy.model import Energy, Gauge
from twinstep.economy.energy.steps import ConsumeEnergy, GrantEnergy
from twinstep.economy.fields import Problem, instant_at
from twinstep.economy.mechanic import Mechanic, Offers, Player


class EnergyView(BaseModel):
    amount: int = Field(description="A grant can take it past `max`.", examples=[150])
    max: int = Field(examples=[160])
    next_at: datetime | None = Field(description="When it next refills. Null while it is full.")
    full_at: datetime | None = Field(description="When it will be full. Null while it is.")


class EnergiesView(BaseModel):
    energies: dict[str, EnergyView]


async def get_energies(player: Player) -> EnergiesView:
    """Every energy in the catalogue, as it stands now."""
    energies, now_us = player.catalog.energies, to_us(player.now)
    gauges = await player.read(Gauge, energies) if energies else {}
    return EnergiesView(
        energies={name: _view(gauges[name].at(now_us, e), e) for name, e in energies.items()}
    )


def _view(gauge: Gauge, energy: Energy) -> EnergyView:
    next_at, full_at = (
        instant_at(gauge.since_us + n * energy.interval_us) if gauge.amount < energy.max else None
        for n in (1, energy.intervals_for(energy.max - gauge.amount))
    )
    return EnergyView(amount=gauge.amount, max=energy.max, next_at=next_at, full_at=full_at)


def _problems(catalog: Catalog, offers: Offers) -> Iterator[Problem]:
    for name in catalog.energies:
        if name in catalog.currencies or name in catalog.items:
            what = "an item" if name in catalog.items else "a currency"
            yield (
                ("energies", name),
                f"{name!r} is {what} too, so a price could not tell them apart",
            )


def _differences(comparison: Comparison) -> Iterator[Difference]:
    """What has refilled since a player's last change is worked out by the new rule."""
    for _, name, old, new in comparison.pairs("energies"):
        if not (old and new):
            continue
        if new.max < old.max:
            what = f"players lose what has refilled past {new.max}"
            yield Difference(f"energy {name}", what, loss=True)
        if new.refill_amount * old.refill_every_s < old.refill_amount * new.refill_every_s:
            what = "players who are refilling lose some, since the slower rate applies to that too"
            yield Difference(f"energy {name}", what, loss=True)


ENERGY = Mechanic(
    steps=(ConsumeEnergy, GrantEnergy),
    problems=_problems,
    views={"energies": get_energies},
    audit_rules=RULES,
    sections=[Section("energies", "energy", holds="what they have of it")],
    phrases={
        ConsumeEnergy: lambda step: Phrase("price", f"{step.amount} {step.energy}"),
        GrantEnergy: lambda step: Phrase("gives", f"{step.amount} {step.energy}"),
    },
    differences=_differences,
)
