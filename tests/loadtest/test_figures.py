import math
from collections import Counter

import pytest

from loadtest.errors import Failed
from loadtest.figures import Timings, completions_per_s, growth, longest_sequence, percentile, ratio
from loadtest.lab import SHOP
from loadtest.plan import Observed, Plan, Sample, Stage, Target, Usage
from loadtest.profiles import PROFILES
from loadtest.publish import fill
from loadtest.results import Verdict
from tests.support.stack import STARTER


def sample(due_at_s=0, **fields):
    return Sample(target="t", stage=0, due_at_s=due_at_s, sent_ms=0, **fields)


def test_a_percentile_is_the_nearest_rank():
    values = list(range(1000, 0, -1))
    assert [percentile(values, rank) for rank in (0, 50, 99, 100)] == [1, 500, 990, 1000]


def test_a_ratio_grows_surer_with_more_samples():
    few, many = (ratio([1, 2, 3, 4, 5] * n, [2, 4, 6, 8, 10] * n) for n in (1, 100))
    assert few.low < few.value == 0.5 < few.high
    assert many == (0.5, 0.5, 0.5)


def test_failing_purchases_cannot_improve_the_tail():
    timings = Timings.of([sample(completed_ms=10)] * 98 + [sample(error="429")] * 2)
    assert timings.errors == {"429": 2}
    assert percentile(timings.all_ms, 50) == 10
    assert percentile(timings.all_ms, 99) == math.inf


@pytest.mark.parametrize(
    ("ours_ms", "busy", "word"), [(5, 0.4, "met"), (6, 0.4, "**missed**"), (5, 0.9, "**void**")]
)
def test_a_ratio_meets_its_target_only_on_a_machine_with_room(ours_ms, busy, word):
    usage = Usage(machine_busy=busy, cores={}, memory_mb={})
    observed = Observed(began_at_s=0, ended_at_s=1, samples=[], usage=usage, discrepancies=[])
    assert Verdict.at_most("", ratio([ours_ms], [10]), 0.5, observed).word.startswith(word)


@pytest.mark.parametrize(("ours_ms", "met"), [(504, True), (506, False)])
def test_a_rounded_target_is_compared_at_two_decimals(ours_ms, met):
    usage = Usage(machine_busy=0, cores={}, memory_mb={})
    observed = Observed(began_at_s=0, ended_at_s=1, samples=[], usage=usage, discrepancies=[])
    found = ratio([ours_ms], [1000])
    assert Verdict.at_most("", found, 0.5, observed, rounded=True).met == met
    assert not Verdict.at_most("", found, 0.5, observed).met


def test_calls_side_by_side_are_one_round_trip():
    assert longest_sequence([(0, 50), (1, 51), (52, 102), (103, 153), (104, 150)]) == 3
    assert longest_sequence([(0, 100), (1, 10), (11, 20)]) == 2


def test_a_completion_counts_when_it_ends():
    began_before, ends_after = sample(9, completed_ms=1500), sample(11, completed_ms=5000)
    assert completions_per_s([began_before, ends_after, sample(10, error="429")], 10, 2) == 0.5


def test_growth_ignores_start_up_and_sees_a_leak():
    assert growth([50, 90] + [100] * 6) == 0
    assert growth([100, 100, 100, 100, 105, 105, 110, 110]) == pytest.approx(0.1)


@pytest.mark.parametrize("turn", [1, 4])
def test_the_timetable_keeps_its_rate_and_gives_each_target_its_share(turn):
    targets = [Target(name=name, url="") for name in "abc"]
    stages = [Stage(rate_per_s=10, purchases=10), Stage(rate_per_s=10, purchases=20)]
    arrivals = list(Plan(targets=targets, stages=stages, turn=turn).arrivals())
    assert [math.floor(each.after_s * 10) for each in arrivals] == list(range(90))
    assert Counter(each.target for each in arrivals) == {0: 30, 1: 30, 2: 30}
    assert Counter(each.target for each in arrivals[: 3 * turn]) == {0: turn, 1: turn, 2: turn}


def test_a_profile_gives_its_published_percentiles():
    delays_ms = [PROFILES["aws"].transaction.at_s(share) * 1000 for share in (0, 0.5, 0.7, 0.99, 1)]
    assert delays_ms == pytest.approx([19.4, 25.3, 28, 92.5, 218])


def test_publishing_replaces_only_what_the_markers_hold():
    page = "a\n<!-- bench:x -->\n{}<!-- /bench -->\nb\n<!-- bench:y -->\n{}<!-- /bench -->\n"
    assert fill(page.format("old\n", ""), {"x": r"\1", "y": "2"}) == page.format("\\1\n", "2\n")
    with pytest.raises(Failed, match="'y'"):
        fill(page, {"x": "1"})


def test_the_benchmark_sells_from_the_starter_shop():
    assert SHOP.read_bytes() == STARTER.read_bytes()
