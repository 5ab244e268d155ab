"""The four modes side by side on one network, and the same with remote steps."""

import json

from loadtest.errors import Failed
from loadtest.figures import by_target, measured, ratio
from loadtest.lab import BASELINE, FUSED, HEDGED, MODES, Lab
from loadtest.network import Traffic, is_push
from loadtest.plan import Observed, Plan
from loadtest.profiles import PROFILES
from loadtest.results import Result, Verdict, latency_table, load_note, spread

_RATE_PER_S = 20
# Only `aws` has a target for p99, and ten of its 1,000 purchases lie beyond that.
_PURCHASES = {"gs2": 200, "aws": 1000, "loopback": 200}
_TARGETS = {
    "gs2": [(HEDGED, 50, 0.55), (FUSED, 50, 0.30)],
    "aws": [(FUSED, 50, 0.50), (FUSED, 99, 0.50)],
}
_REMOTE_PURCHASES = 150
_REMOTE_RATE_PER_S = 12
_REMOTE_STEPS = ("bank.charge", "gacha.draw", "mail.deliver")


def built_in(profile: str, lab: Lab, length: float) -> Result:
    lab.imitate(profile)
    deployments = lab.deploy(*MODES)
    targets = [each.target(push=True) for each in deployments]
    plan = Plan.steady(targets, _RATE_PER_S, _PURCHASES[profile] * length)
    observed = lab.load(plan)
    result = _compare(profile, lab, plan, observed)
    baseline_ms = result.timings[BASELINE].all_ms
    result.verdicts = [
        Verdict.at_most(
            f"`{profile}`, p{rank}: {mode} ÷ {BASELINE}",
            ratio(result.timings[mode].all_ms, baseline_ms, rank),
            limit,
            observed,
        )
        for mode, rank, limit in _TARGETS.get(profile, [])
    ]
    return result


def remote(profile: str, lab: Lab, length: float) -> Result:
    """No two remote steps can share a commit, so the hedge alone makes the difference."""
    lab.imitate(profile)
    charge, *acquire = [{"action": action} for action in _REMOTE_STEPS]
    shop = {
        "format": 1,
        "actions": {action: {"url": lab.endpoint} for action in _REMOTE_STEPS},
        "products": {"pull_10": {"consume": [charge], "acquire": acquire}},
    }
    (catalog := lab.scratch / "remote.json").write_text(json.dumps(shop))
    deployments = lab.deploy(BASELINE, HEDGED, catalog=catalog)
    targets = [each.target(push=True, price=0) for each in deployments]
    plan = Plan.steady(targets, _REMOTE_RATE_PER_S, _REMOTE_PURCHASES * length)
    result = _compare(profile, lab, plan, lab.load(plan))
    applied, owed = len(lab.traffic().remote_keys), len([*plan.arrivals()]) * len(_REMOTE_STEPS)
    if applied != owed:
        raise Failed(f"the service applied {applied} operations, and {owed} were bought")
    result.notes.append(f"The service applied the {owed:,} operations bought, and no others.")
    return result


def _compare(profile: str, lab: Lab, plan: Plan, observed: Observed) -> Result:
    timings = by_target(plan, observed)
    hops = _hop_note(profile, lab.traffic(), plan, observed)
    return Result(
        tables=[latency_table(f"Mode, on `{profile}`", timings, against=BASELINE)],
        notes=[hops, load_note(plan, observed), lab.audit(*lab.deployments)],
        timings=timings,
    )


def _hop_note(profile: str, traffic: Traffic, plan: Plan, observed: Observed) -> str:
    from_s = min(sample.due_at_s for sample in measured(plan, observed))
    passages = [each for each in traffic.passages if each.sent_at_s >= from_s]
    hops_ms = [each.took_ms for each in passages if not is_push(each.queue)]
    pushes_ms = [each.took_ms for each in passages if is_push(each.queue)]
    asked_ms = [PROFILES[profile].hop.at_s(n / 100) * 1000 for n in range(1, 101)]
    return (
        f"The baselines' {len(hops_ms):,} hops took {spread(hops_ms)} ms, where the profile asks "
        f"for {spread(asked_ms)}. A worker's push spent {spread(pushes_ms)} ms in the reply queue."
    )
