"""The engine passes the simulator, and the simulator can tell when it should not."""

import os
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.simulation.people import WISHES
from tests.simulation.planted import PLANTED
from tests.simulation.schedule import simulate
from tests.simulation.story import failure, story
from tests.simulation.verdict import REFUSALS
from tests.simulation.weather import FAULTS

FEWEST_SEEDS, MOST_SEEDS = 1_000, 4_000
MUST_HAPPEN = {
    *(f"{call} {fault}" for call, faults in FAULTS.items() for fault in faults),
    *(f"completed {wish}" for wish in WISHES if wish != "closed"),
    *(f"refused {code}" for code in REFUSALS - {"not_in_inbox", "stage_changed"}),
    *(f"takes a commit by {copy}" for copy in ("inline", "late", "queue", "operator")),
    *("answers idempotency_key_reused", "answers product_not_found", "answers overloaded"),
    *("publishes", "rolls back", "is overtaken", "sells under new ids"),
    *("refunded", "redrives", "SIGTERM", "logs Blocked", "finishes a live audit"),
    *(f"credited an order, refunded {share}" for share in ("0", "1/3", "1")),
    *("erases a player", "is interrupted while erasing", "will not erase while one is pending"),
    *("goes into debt", "petals expire", "completed code", "answers code_not_found"),
}
BROKEN_PROMISE = {
    "frozen_process_never_looks": "a publication is taken up within 10 s",
    "rows_follow_the_new_id": "currency and items are conserved",
    "refusal_not_stored": "a final answer stands",
    "late_copy_only_noops": "everything becomes final",
    "delete_before_commit": "everything becomes final",
    "draw_rolled_again": "a copy rolls once",
    "refund_on_timeout": "the remote service did what was paid for",
    "missing_version_condition": "currency and items are conserved",
    "own_echo_stands_in": "the remote service did what was paid for",
    "broadcast_claim_forgotten": "currency and items are conserved",
    "code_has_two_winners": "limits hold",
    "code_not_given_back": "currency and items are conserved",
    "energy_not_returned": "currency and items are conserved",
    "energy_always_full": "currency and items are conserved",
    "pass_starts_again": "a pass has all its days",
    "requirement_not_read": "a requirement is met",
    "choice_not_counted": "a choice is guaranteed",
    "option_not_paid": "currency and items are conserved",
    "late_copy_logs_nothing": "each act is logged once",
    "rejection_not_stored": "a rejection starts nothing",
    "subscriber_not_awaited": "the end is published",
    "call_before_its_commit": "the remote service did what was paid for",
    "refund_skips_uncommitted_consume": "the remote service did what was paid for",
    "refund_after_uncommitted_acquire": "the remote service did what was paid for",
    "double_credit": "an order is credited once",
    "double_refund": "currency and items are conserved",
    "debt_not_collected": "debt is paid first",
    "stock_not_returned": "currency and items are conserved",
    "stock_oversold": "limits hold",
    "refund_forgets_its_date": "each petal keeps its date",
    "nothing_expires": "what has expired is gone",
    "latest_spent_first": "what expires soonest is spent first",
    "late_copy_outlives_its_player": "an erased id is nowhere",
}


def command(*arguments, hash_seed="random"):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        capture_output=True,
        text=True,
    )


@pytest.mark.timeout(900)
def test_every_schedule_keeps_every_promise():
    seen = Counter()
    for seed in range(MOST_SEEDS):
        if seed >= FEWEST_SEEDS and set(+seen) >= MUST_HAPPEN:
            break
        weather = simulate(seed)
        assert not weather.violations, failure(seed, weather.violations)
        seen.update(weather.seen)

    assert not MUST_HAPPEN - set(+seen), "the schedules no longer reach these"


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(fault):
    def breaks(seed):
        return any(each.startswith(BROKEN_PROMISE[fault]) for each in simulate(seed).violations)

    with PLANTED[fault]():
        seed = next(filter(breaks, range(MOST_SEEDS)), None)

    assert seed is not None
    assert not breaks(seed)


def test_erasing_covers_the_rows_of_everything_in_the_shop():
    seen = Counter()
    for seed in range(10):
        weather = simulate(seed, erase_a_veteran=True)
        assert not weather.violations, seed
        seen.update(weather.seen)

    assert seen["erases a player"] >= 10


def test_a_seed_replays_exactly_in_another_process_whatever_ran_before():
    seeds = range(100)
    here = [story(simulate(seed)) for seed in reversed(seeds)]

    there = command("-m", "tests.simulation", f"--schedules={len(seeds)}", "--trace", hash_seed="1")

    assert there.stdout.splitlines() == "\n".join(reversed(here)).splitlines()


def test_a_failure_prints_the_command_that_replays_it():
    found = command("-m", "tests.simulation", "--schedules=2000", "--plant=refusal_not_stored")
    _python, *arguments = shlex.split(found.stderr.partition("Replay it with: ")[2])

    replayed = command(*arguments)

    assert (found.returncode, replayed.returncode) == (1, 1)
    assert replayed.stderr == found.stderr
    assert "violation" in replayed.stdout
