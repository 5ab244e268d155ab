from pydantic import Field

from twinstep import App, Applied, Context, Refused, State, TableStep
from twinstep.steps import Consume, Withdraw

app = App()


class Piece(State):
    kind = "gear.piece"
    visible = True
    base: str
    attack: int
    level: int = 1


@app.step
class Roll(TableStep):
    """Grant a new piece, named after this operation."""

    action = "gear.roll"
    phases = ("acquire",)
    base: str = Field(max_length=100)
    attack: int = Field(ge=0)
    spread: int = Field(ge=0)

    def reads(self, context: Context):
        return [context.key(Piece, context.operation)]

    def apply(self, context: Context) -> Applied:
        attack = self.attack + context.dice.below(self.spread + 1, "attack")
        context.put(Piece(base=self.base, attack=attack), context.operation)
        return Applied({"piece": context.operation, "attack": attack})


@app.step
class Upgrade(TableStep):
    """Work out the price of the next level. The steps that it adds do the rest."""

    action = "gear.upgrade"
    phases = ("consume",)
    piece: str = Field(max_length=100)

    def reads(self, context: Context):
        return [context.key(Piece, self.piece)]

    def apply(self, context: Context) -> Applied | Refused:
        piece = context.find(Piece, self.piece)
        if piece is None:
            return Refused("no_such_piece")
        return Applied(
            consume=[
                Withdraw(currency="gold", amount=50 * piece.level),
                Consume(item="ore", count=2 * piece.level),
            ],
            acquire=[LevelUp(piece=self.piece, paid_at_level=piece.level)],
        )

    def undo(self, context: Context, result: dict) -> None:
        """It took nothing itself."""


@app.step
class LevelUp(TableStep):
    action = "gear.level_up"
    phases = ("acquire",)
    piece: str = Field(max_length=100)
    paid_at_level: int

    def apply(self, context: Context) -> Applied | Refused:
        piece = context.find(Piece, self.piece)
        # Another upgrade got there first. As the first acquire, this may refuse, and so refund.
        if piece is None or piece.level != self.paid_at_level:
            return Refused("piece_changed")
        piece.level += 1
        piece.attack += 5
        context.put(piece, self.piece)
        return Applied({"level": piece.level, "attack": piece.attack})
