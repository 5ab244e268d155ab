"""Faults that other systems have shipped, each patched into the real engine."""

from dataclasses import replace
from unittest.mock import ANY, patch

from twinstep.core.rows import Put
from twinstep.core.steps import Refused
from twinstep.engine import run
from twinstep.engine.executor import Executor
from twinstep.engine.run import Run
from twinstep.shop import versions
from twinstep.worker.consumer import Consumer


def refusal_not_stored():
    commit = Run._commit

    async def answer_without_storing(self, after, writes):
        if self._by == "inline" and after.status == "refused" and len(after.commits) == 1:
            self.transaction = after
        else:
            await commit(self, after, writes)

    return patch.object(Run, "_commit", answer_without_storing)


def late_copy_only_noops():
    run_message = Executor._run_message

    async def take_any_record_for_done(self, latest):
        if latest.started and latest.mode == "hedged":
            return Run(self._environment, latest, "late")
        return await run_message(self, latest)

    return patch.object(Executor, "_run_message", take_any_record_for_done)


def delete_before_commit():
    handle = Consumer._handle

    async def delete_first(self, delivery):
        await self._queue.delete([delivery])
        return await handle(self, delivery)

    return patch.object(Consumer, "_handle", delete_first)


def draw_rolled_again():
    adopt = Run._adopt

    def forget_the_dice(self, row):
        if self._attempted:
            self._dice.clear()
        adopt(self, row)

    return patch.object(Run, "_adopt", forget_the_dice)


def refund_on_timeout():
    ask = run._ask

    async def take_silence_for_no(step, call, record):
        try:
            return await ask(step, call, record)
        except Exception:
            if record.status == "applied":
                raise
            # A code that the service does use, so that only the books can give it away.
            return Refused("guild_full")

    return patch.object(run, "_ask", take_silence_for_no)


def missing_version_condition():
    commit = Run._commit

    async def overwrite_the_wallet(self, after, writes):
        blind = [
            replace(w, expected=ANY) if isinstance(w, Put) and w.key.name == "wallet#gem" else w
            for w in writes
        ]
        await commit(self, after, blind)

    return patch.object(Run, "_commit", overwrite_the_wallet)


def own_echo_stands_in():
    return patch.object(versions, "_services", lambda pinned, own: {**pinned, **own})


def rejection_not_stored():
    return patch.object(Executor, "_find_or_fence", lambda self, r, _: self.find(r.transaction_id))


PLANTED = {
    plant.__name__: plant
    for plant in (
        refusal_not_stored,
        late_copy_only_noops,
        delete_before_commit,
        draw_rolled_again,
        refund_on_timeout,
        missing_version_condition,
        own_echo_stands_in,
        rejection_not_stored,
    )
}
