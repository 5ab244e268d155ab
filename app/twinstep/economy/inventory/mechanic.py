"""The inventory: its steps, its checks and what its player sees."""

from collections.abc import Iterator

from pydantic import BaseModel, Field

from twinstep.core.paging import Next, Paging
from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Phrase, Section
from twinstep.economy.fields import Problem, within
from twinstep.economy.inventory.audit import RULES
from twinstep.economy.inventory.model import MAX_CONVERSIONS, Stack
from twinstep.economy.inventory.steps import Consume, Grant
from twinstep.economy.mechanic import Mechanic, Offers, Player


class InventoryView(BaseModel):
    items: dict[str, int] = Field(examples=[{"potion": 3}])
    next: Next


async def get_inventory(player: Player, paging: Paging) -> InventoryView:
    """The items held, in order of id."""
    stacks, cursor = await player.page(Stack, paging)
    return InventoryView(items={n: s.count for n, s in stacks.items() if s.count}, next=cursor)


def _problems(catalog: Catalog, offers: Offers) -> Iterator[Problem]:
    for name in catalog.items:
        yield from within(("items", name), _item_problems(name, catalog))


def _item_problems(name: str, catalog: Catalog) -> Iterator[Problem]:
    if name in catalog.currencies:
        yield (), f"{name!r} is a currency too, so a price could not tell them apart"
    into = catalog.items[name].converts_to
    if into is None:
        return
    yield from ((("converts_to", key), message) for key, message in catalog.reward_problems(into))
    chain = [name, *catalog.conversions(name)]
    if name in chain[1:]:
        yield ("converts_to",), f"a cycle of conversions: {' → '.join(chain)}"
    elif len(set(chain)) > MAX_CONVERSIONS + 1:
        message = f"a cycle, or more than {MAX_CONVERSIONS} conversions in a row"
        yield ("converts_to",), f"{message}: {' → '.join(chain)}"


INVENTORY = Mechanic(
    steps=(Consume, Grant),
    problems=_problems,
    views={"inventory": get_inventory},
    audit_rules=RULES,
    sections=[Section("items", "item", holds="any that they hold")],
    phrases={
        Consume: lambda step: Phrase("price", f"{step.count} {step.item}"),
        Grant: lambda step: Phrase("gives", f"{step.count} {step.item}"),
    },
)
