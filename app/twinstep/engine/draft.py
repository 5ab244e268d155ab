"""Works out a transaction's next commit from the rows read so far. No I/O happens here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson

from twinstep.core.clock import to_datetime
from twinstep.core.context import Context
from twinstep.core.dice import Dice
from twinstep.core.errors import Misconfigured, TwinstepError
from twinstep.core.limits import MAX_DRAWS, MAX_STEPS
from twinstep.core.plan import Rules
from twinstep.core.rows import MAX_ROW_BYTES, Key, Put, Row, Write, version_of
from twinstep.core.steps import Applied, Outcome, Phase, Refused, Step, TableStep
from twinstep.core.transaction import Commit, Copy, StepRecord, Transaction, transaction_key
from twinstep.engine.overlay import NotRead, Overlay

# Each pull may add a grant, and each grant a conversion. More than that is a step that loops.
_MAX_STEPS_RUN = 3 * (MAX_STEPS + MAX_DRAWS)
# The rest of the row is for the record's own fields, and for the commits of a refund.
_MAX_RECORD_BYTES = MAX_ROW_BYTES - 24 * 1024
_COMMIT_BYTES = 80
_TOO_LARGE = Refused("too_large", "Its results could be more than one transaction can record.")


class Blocked(TwinstepError):
    """A step refused after the player had been given something, so it can only be tried again."""


def step_record(step_id: str, phase: Phase, step: Step) -> StepRecord:
    return StepRecord(step_id, step.action, step.arguments(), phase)


class Draft:
    """Takes as many steps as may share one commit, forwards or, after a refusal, backwards."""

    def __init__(
        self,
        transaction: Transaction,
        rows: Mapping[Key, Row | None],
        rules: Rules,
        dice: Mapping[str, Dice],
    ) -> None:
        self._before = transaction
        self._rows = rows
        self._rules = rules
        self._dice = dice
        self._overlay = Overlay(rows)
        self._steps = list(transaction.steps)
        self._refusal = transaction.refusal
        self._applied: list[str] = []
        self._undone: list[str] = []
        self._kept: tuple[list[StepRecord], list[str]] = [], []

    @property
    def moved(self) -> bool:
        return bool(self._applied or self._undone) or self._refusal != self._before.refusal

    def reads(self) -> set[Key]:
        """The rows that the steps still to run expect to need."""
        keys: set[Key] = set()
        for record in self._steps:
            if record.status != ("applied" if self._refusal else "pending"):
                continue
            step = self._step(record)
            try:
                if isinstance(step, TableStep):
                    keys.update(step.reads(self._context(record, Overlay(self._rows))))
            except NotRead as unread:
                keys.add(unread.key)
        return keys

    def refuse(self, refusal: Refused) -> None:
        """Turn back, for a reason that is no step's own."""
        self._refusal = refusal

    def accept_answer(self, outcome: Outcome) -> None:
        """Record what the current step, a remote one, answered to its apply or its undo."""
        assert self._before.current is not None
        index = self._steps.index(self._before.current)
        if self._refusal:
            self._mark_undone(index)
        elif isinstance(outcome, Applied):
            self._mark_applied(index, outcome)
        elif self._before.delivering:
            raise self._blocked(self._steps[index], outcome)
        else:
            self._mark_refused(self._steps[index], outcome)

    def run_table_steps(self) -> None:
        """Raises NotRead if a step wants a row that has not been fetched."""
        if not self._refusal:
            # A remote step's answer is a fact, so it survives when a refusal discards the rest.
            self._kept = self._steps.copy(), self._applied.copy()
            self._go_forwards()
        if not self._refusal and not self._fits():
            self._discard_table_steps()
            self.refuse(_TOO_LARGE)
        if self._refusal:
            self._go_backwards()

    def at_hop(self) -> bool:
        """Whether the next step opens the acquire part, which `queue` mode gives its own hop."""
        if self._before.mode != "queue" or self._refusal:
            return False
        for index, record in enumerate(self._steps):
            if record.phase == "acquire" and not self._step(record).draws:
                reached = index > 0 and self._steps[index - 1].status == "applied"
                return reached and record.status == "pending"
        return False

    def finish(self, now_us: int, by: Copy, *, started: bool) -> tuple[Transaction, list[Write]]:
        """The transaction as it will stand, and the one commit that makes it so."""
        record = self._rows[transaction_key(self._before.id)]
        version = self._overlay.next_version(now_us, record)
        commit = Commit(
            version, by, tuple(self._applied), tuple(self._undone), self._overlay.in_ledger
        )
        if self._refusal:
            self._steps = [
                replace(step, status="skipped") if step.status == "pending" else step
                for step in self._steps
            ]
        after = replace(
            self._before,
            steps=tuple(self._steps),
            started=started or self._before.started or bool(self._applied),
            refusal=self._refusal,
            commits=(*self._before.commits, commit),
        )
        if after.current is None:
            after = replace(after, status="refused" if self._refusal else "completed")
        progress = Put(after.to_row(version), version_of(record))
        return after, [progress, *self._overlay.writes(after, version, now_us)]

    def _go_forwards(self) -> None:
        # Applying a step may insert others after it, which this loop then meets.
        for index, record in enumerate(self._steps):
            if record.status != "pending":
                continue
            step = self._step(record)
            if not isinstance(step, TableStep) or not self._may_join(index):
                return
            trial = self._overlay.trial()
            context = self._context(record, trial)
            outcome = step.apply(context)
            if not self._absorb(trial, record, context if isinstance(outcome, Applied) else None):
                return
            if isinstance(outcome, Applied):
                self._mark_applied(index, outcome)
            elif self._refundable:
                self._discard_table_steps()
                self._mark_refused(record, outcome)
                return
            elif self.moved:
                return
            else:
                raise self._blocked(record, outcome)

    @property
    def _refundable(self) -> bool:
        return not replace(self._before, steps=tuple(self._kept[0])).delivering

    def _discard_table_steps(self) -> None:
        self._steps, self._applied = self._kept
        self._overlay.discard_changes()

    def _fits(self) -> bool:
        """Whether the record has room for all that is still to come, while it can be refused."""
        may_be_mid_call = self._before.started and not self.moved
        if may_be_mid_call or not self._refundable:
            return True
        pending = [self._step(record) for record in self._steps if record.status == "pending"]
        to_come = sum(_COMMIT_BYTES + step.result_bytes(self._rules.catalog) for step in pending)
        return len(orjson.dumps([self._steps, self._before.commits])) + to_come <= _MAX_RECORD_BYTES

    def _go_backwards(self) -> None:
        for index, record in reversed(list(enumerate(self._steps))):
            if record.status != "applied":
                continue
            step = self._step(record)
            alone = not self._before.fuse and self._undone
            if not isinstance(step, TableStep) or alone:
                return
            trial = self._overlay.trial()
            context = self._context(record, trial)
            step.undo(context, record.result)
            if not self._absorb(trial, record, context):
                return
            self._mark_undone(index)

    def _may_join(self, index: int) -> bool:
        if not self._applied:
            return True
        if self.at_hop():
            return False
        if self._before.fuse:
            return True
        previous, record = self._steps[index - 1 : index + 1]
        # A quantity repeats a step. If a repeat is refused, the first must not have been delivered.
        if replace(previous, id=record.id, status="pending", result={}, event=None) == record:
            return record.phase == "acquire" and not self._before.delivering
        parent = self._applied[0].rpartition(".")[0]
        if not parent or not record.id.startswith(f"{parent}."):
            return False
        return next(self._step(step).draws for step in self._steps if step.id == parent)

    def _absorb(self, trial: Overlay, record: StepRecord, context: Context[Any] | None) -> bool:
        """Add a step's reads and changes to the commit, or say that they must wait for the next."""
        if context:
            trial.take(record, context)
        if self._overlay.merge(trial):
            return True
        if not self.moved:
            raise Misconfigured(f"{record.action} alone is more than one commit can hold")
        return False

    def _mark_applied(self, index: int, outcome: Applied) -> None:
        record = self._steps[index]
        if outcome.consume and record.phase == "acquire":
            raise Misconfigured(f"{record.action} added a consume step while acquiring")
        # This also raises for what no answer or event could hold, such as a 65-bit integer.
        if (
            outcome.result
            and len(orjson.dumps(outcome.result)) > self._step(record).max_result_bytes
        ):
            raise Misconfigured(f"the result of {record.action} is over its max_result_bytes")
        self._steps[index] = replace(
            record, status="applied", result=outcome.result, event=outcome.event
        )
        self._applied.append(record.id)
        added = [
            step_record(f"{record.id}.{n}", "consume" if n < len(outcome.consume) else "acquire", s)
            for n, s in enumerate([*outcome.consume, *outcome.acquire])
        ]
        self._steps[index + 1 : index + 1] = [s for s in added if s.phase == record.phase]
        self._steps += [s for s in added if s.phase != record.phase]
        if len(self._steps) > _MAX_STEPS_RUN:
            raise Misconfigured(f"{record.action} took the plan past {_MAX_STEPS_RUN} steps")

    def _mark_undone(self, index: int) -> None:
        self._steps[index] = replace(self._steps[index], status="undone")
        self._undone.append(self._steps[index].id)

    def _mark_refused(self, record: StepRecord, refusal: Refused) -> None:
        self._refusal = refusal
        # If the step was added by one that has just been discarded, that one takes the refusal.
        self._steps = [
            replace(step, status="refused")
            if step.status == "pending" and f"{record.id}.".startswith(f"{step.id}.")
            else step
            for step in self._steps
        ]

    def _blocked(self, record: StepRecord, refusal: Refused) -> Blocked:
        return Blocked(f"{record.action} refused with {refusal.code!r} after delivery had begun")

    def _step(self, record: StepRecord) -> Step:
        return self._rules.step(record.action, record.args)

    def _context(self, record: StepRecord, overlay: Overlay) -> Context[Any]:
        return Context(
            player=self._before.player,
            operation=self._before.operation(record.id),
            accepted_at=to_datetime(self._before.accepted_at_us),
            catalog=self._rules.catalog,
            dice=self._dice[record.id],
            fetch=overlay.fetch,
        )
