"""Makes sure that an app store's order is credited once, whoever presents it."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.rows import Key
from twinstep.core.state import BuiltInState
from twinstep.core.steps import Applied, Outcome, Refused, TableStep
from twinstep.economy.catalog import Catalog
from twinstep.economy.fields import Name


class StoreOrder(BuiltInState):
    kind = "store_order"
    shared = True
    player: str
    operation: str


class Redeem(TableStep):
    """Use up an order id. Verifying the order with its store is the caller's job."""

    action = "store.redeem"
    phases = ("consume",)
    admin_only = True
    store: Name
    order: Annotated[str, Field(pattern=r"^[!-~]+$", max_length=1024)]

    @property
    def _name(self) -> str:
        return f"{self.store}/{self.order}"

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        return [context.key(StoreOrder, self._name)]

    def apply(self, context: Context[Catalog]) -> Outcome:
        if context.find(StoreOrder, self._name):
            return Refused("order_already_redeemed", "This store order has been credited before.")
        context.put(StoreOrder(player=context.player, operation=context.operation), self._name)
        return Applied({"store": self.store, "order": self.order}, "store.redeemed")

    def undo(self, context: Context[Catalog], result: JsonObject) -> None:
        context.delete(StoreOrder, self._name)
