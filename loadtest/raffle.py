"""A studio's app, whose one step writes either a row that all players share or one of their own."""

from collections.abc import Iterable
from typing import Any

from twinstep import App, Applied, Context, Key, State, TableStep

app = App()


class OwnTickets(State):
    kind = "raffle.own"
    sold: int = 0


class SharedTickets(OwnTickets):
    kind = "raffle.shared"
    shared = True


@app.step
class SellTicket(TableStep):
    action = "raffle.sell"
    phases = ("acquire",)

    shared: bool

    def reads(self, context: Context[Any]) -> Iterable[Key]:
        return [context.key(self._tickets)]

    def apply(self, context: Context[Any]) -> Applied:
        number = context.get(self._tickets).sold + 1
        context.put(self._tickets(sold=number))
        return Applied({"number": number})

    @property
    def _tickets(self) -> type[OwnTickets]:
        return SharedTickets if self.shared else OwnTickets
