"""Faults to plant in stock for everyone."""

from unittest.mock import patch

from twinstep.economy.limits.steps import CountLimit


def stock_not_returned():
    undo = CountLimit.undo

    def only_a_players_own(self, context, result):
        if not self.everyone:
            undo(self, context, result)

    return patch.object(CountLimit, "undo", only_a_players_own)


def stock_oversold():
    apply = CountLimit.apply

    def check_before_counting(self, context):
        """It asks only whether any is left, whatever the quantity."""
        lax = self.model_copy(update={"max": self.max + self.everyone * (self.count - 1)})
        return apply(lax, context)

    return patch.object(CountLimit, "apply", check_before_counting)
