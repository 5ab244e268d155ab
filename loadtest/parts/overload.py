"""Finds the most that one server completes, and then offers it three times that."""

import math
import time

from loadtest.figures import Timings, completions_per_s, measured, percentile
from loadtest.lab import FUSED, Deployment, Lab
from loadtest.plan import Observed, Plan, Stage
from loadtest.results import Result, Verdict, errors, load_note, spread

_FIRST_RATE_PER_S = 50
_RATE_STEP = 1.4
_MAX_STEPS = 12
_STEP_S = 5
_OVERLOAD_S = 15
_MAX_OVERLOADS = 4
_SETTLING_S = 1
_KEEPING_UP = 0.9
# Enough that a player's own purchases seldom wait for each other.
_PLAYERS = 150
_SHARE_TARGET = 0.85
_MEDIAN_TARGET_S = 0.5
_HEADING = ["Offered a second", "Completed a second", "Completed, ms", "Errors"]


def run(lab: Lab, length: float) -> Result:
    [deployment] = lab.deploy(FUSED)
    table, peak_per_s = [_HEADING], 0.0
    for step in range(_MAX_STEPS):
        rate_per_s = _FIRST_RATE_PER_S * _RATE_STEP**step
        plan, observed = _offer(lab, deployment, rate_per_s, _STEP_S * length)
        done_per_s, row = _summarise(plan, observed)
        table.append(row)
        peak_per_s = max(peak_per_s, done_per_s)
        lab.drain(deployment)
        if done_per_s < rate_per_s * _KEEPING_UP:
            break

    for _ in range(_MAX_OVERLOADS):
        plan, observed = _offer(lab, deployment, 3 * peak_per_s, _OVERLOAD_S * length)
        done_per_s, row = _summarise(plan, observed)
        table.append(row)
        lab.drain(deployment)
        # If it beat the peak, then that was no peak, and this was not three times the capacity.
        if done_per_s <= peak_per_s:
            break
        peak_per_s = done_per_s
    cleared_s = time.monotonic() - observed.began_at_s - sum(map(plan.duration_s, plan.stages))
    memory_mb = observed.usage.memory_mb
    server_mb, worker_mb = (max(memory_mb[f"{FUSED} {role}"]) for role in ("server", "worker"))
    notes = [
        f"The last row is the overload, which lasted {_OVERLOAD_S * length:.0f} s. The server's "
        f"memory reached {server_mb:.0f} MB, and the worker's {worker_mb:.0f} MB.",
        load_note(plan, observed),
        lab.audit(deployment),
    ]
    share, completed_ms = done_per_s / peak_per_s, Timings.of(measured(plan, observed)).completed_ms
    median_s = percentile(completed_ms or [math.inf], 50) / 1000
    verdicts = [
        Verdict(
            measure="Offered load at 3× capacity",
            target=f"≥ {_SHARE_TARGET:.0%} of the peak; the backlog clears; books exact",
            result=f"{share:.0%}; clear within {cleared_s:.0f} s; exact",
            met=share >= _SHARE_TARGET,
        ),
        Verdict(
            measure="At 3× capacity, the median of those that complete",
            target=f"under {_MEDIAN_TARGET_S} s",
            result=f"{median_s:.2f} s",
            met=median_s < _MEDIAN_TARGET_S,
        ),
    ]
    return Result(tables=[table], notes=notes, verdicts=verdicts)


def _offer(
    lab: Lab, deployment: Deployment, rate_per_s: float, for_s: float
) -> tuple[Plan, Observed]:
    stages = [
        Stage(rate_per_s=rate_per_s, purchases=math.ceil(rate_per_s * s), warm_up=warm_up)
        for s, warm_up in ((_SETTLING_S, True), (for_s, False))
    ]
    plan = Plan(targets=[deployment.target(push=False, players=_PLAYERS)], stages=stages, quiet_s=1)
    return plan, lab.load(plan)


def _summarise(plan: Plan, observed: Observed) -> tuple[float, list[str]]:
    settling, timed = plan.stages
    from_s = observed.began_at_s + plan.duration_s(settling)
    done_per_s = completions_per_s(observed.samples, from_s, plan.duration_s(timed))
    timings = Timings.of([sample for sample in observed.samples if sample.stage])
    rates = [f"{timed.rate_per_s:.0f}", f"{done_per_s:.0f}"]
    return done_per_s, [*rates, spread(timings.completed_ms), errors(timings)]
