"""Taking and giving items."""

from collections.abc import Iterable, Sequence

from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.limits import MAX_BALANCE
from twinstep.core.rows import Key
from twinstep.core.steps import Applied, Cost, Outcome, Refused, Step, TableStep
from twinstep.economy.catalog import Catalog
from twinstep.economy.delivery import deliver, delivery_reads, overflow_bytes
from twinstep.economy.fields import Amount, Name, reference
from twinstep.economy.inbox.model import overflow
from twinstep.economy.inventory.model import Stack
from twinstep.economy.rewards import Goods


class Consume(TableStep):
    """Take items."""

    action = "inventory.consume"
    phases = ("consume",)
    max_result_bytes = 0
    item: Name
    count: Amount = 1

    def problems(self, catalog: Catalog) -> Iterable[tuple[str, str]]:
        return reference("item", self.item, catalog.items)

    def describe_costs(self) -> Iterable[Cost]:
        return [Cost(self.item, self.count)]

    def times(self, quantity: int) -> Sequence[Step]:
        return [self.model_copy(update={"count": self.count * quantity})]

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        return [context.key(Stack, self.item)]

    def apply(self, context: Context[Catalog]) -> Outcome:
        held = context.get(Stack, self.item).count
        if held < self.count:
            detail = f"It takes {self.count} {self.item}, and the inventory has {held}."
            return Refused("insufficient_items", detail)
        context.put(Stack(count=held - self.count), self.item)
        return Applied()

    def undo(self, context: Context[Catalog], result: JsonObject) -> None:
        # A refund is exact, so it may pass the item's own maximum.
        held = context.get(Stack, self.item).count
        fits = min(self.count, max(0, MAX_BALANCE - held))
        context.put(Stack(count=held + fits), self.item)
        if fits < self.count:
            overflow(context, [Goods(item=self.item, count=self.count - fits)])


class Grant(TableStep):
    """Give items."""

    action = "inventory.grant"
    phases = ("acquire",)
    max_result_bytes = 4096
    item: Name
    count: Amount = 1

    def problems(self, catalog: Catalog) -> Iterable[tuple[str, str]]:
        return reference("item", self.item, catalog.items)

    def times(self, quantity: int) -> Sequence[Step]:
        return [self.model_copy(update={"count": self.count * quantity})]

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        return delivery_reads(context, self.item)

    def apply(self, context: Context[Catalog]) -> Outcome:
        excess = deliver(context, Goods(item=self.item, count=self.count), {})
        return Applied({"item": self.item} | excess if excess else {})

    def result_bytes(self, catalog: Catalog) -> int:
        return overflow_bytes(catalog)

    def estimate_record_bytes(self, catalog: Catalog) -> int:
        return self.result_bytes(catalog)
