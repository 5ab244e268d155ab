"""Spending and giving energy."""

from collections.abc import Iterable, Sequence

from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.rows import Key
from twinstep.core.steps import Applied, Cost, Outcome, Refused, Step, TableStep
from twinstep.economy.catalog import Catalog
from twinstep.economy.delivery import OVERFLOW_BYTES, deliver, goods_reads
from twinstep.economy.energy.holding import change_energy, gauge_now
from twinstep.economy.energy.model import Gauge
from twinstep.economy.fields import Amount, Name, reference
from twinstep.economy.rewards import Goods


class _EnergyStep(TableStep):
    energy: Name
    amount: Amount

    def problems(self, catalog: Catalog) -> Iterable[tuple[str, str]]:
        return reference("energy", self.energy, catalog.energies)

    def times(self, quantity: int) -> Sequence[Step]:
        return [self.model_copy(update={"amount": self.amount * quantity})]

    def goods(self, catalog: Catalog) -> Goods:
        return Goods(energy=self.energy, amount=self.amount)


class ConsumeEnergy(_EnergyStep):
    """Take energy. The interval that is under way keeps running."""

    action = "energy.consume"
    phases = ("consume",)
    max_result_bytes = 0

    def describe_costs(self) -> Iterable[Cost]:
        return [Cost(self.energy, self.amount)]

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        return [context.key(Gauge, self.energy)]

    def apply(self, context: Context[Catalog]) -> Outcome:
        held = gauge_now(context, self.energy).amount
        if held < self.amount:
            detail = f"It takes {self.amount} {self.energy}, and the player has {held}."
            return Refused("insufficient_energy", detail)
        change_energy(context, self.energy, -self.amount, {})
        return Applied()

    def undo(self, context: Context[Catalog], result: JsonObject) -> None:
        # A refund is exact, so it may pass the cap.
        change_energy(context, self.energy, self.amount, {})


class GrantEnergy(_EnergyStep):
    """Give energy, even past its `max`."""

    action = "energy.grant"
    phases = ("acquire",)
    max_result_bytes = OVERFLOW_BYTES

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        return goods_reads(context, self.goods(context.catalog))

    def apply(self, context: Context[Catalog]) -> Outcome:
        return Applied(deliver(context, self.goods(context.catalog), {}))
