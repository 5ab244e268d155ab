"""The arithmetic: percentiles, ratios and their uncertainty, throughput and growth."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from random import Random
from statistics import fmean, median
from typing import NamedTuple, Self

from pydantic import BaseModel

from loadtest.plan import Observed, Plan, Sample

_RESAMPLES = 400


def percentile(values: Sequence[float], rank: float) -> float:
    """By nearest rank, so it is always a value that was seen."""
    return sorted(values)[max(math.ceil(len(values) * rank / 100), 1) - 1]


class Ratio(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def ratio(ours: Sequence[float], theirs: Sequence[float], rank: float = 50) -> Ratio:
    """One percentile over another, with a 95% bootstrap interval."""
    return _ratio_of(lambda values: percentile(values, rank), ours, theirs)


def ratio_of_means(ours: Sequence[float], theirs: Sequence[float]) -> Ratio:
    return _ratio_of(fmean, ours, theirs)


def _ratio_of(
    figure: Callable[[Sequence[float]], float], ours: Sequence[float], theirs: Sequence[float]
) -> Ratio:
    random = Random(0)

    def again(values: Sequence[float]) -> float:
        return figure(random.choices(values, k=len(values)))

    tries = [again(ours) / again(theirs) for _ in range(_RESAMPLES)]
    return Ratio(figure(ours) / figure(theirs), percentile(tries, 2.5), percentile(tries, 97.5))


class Timings(BaseModel):
    """Of one target's purchases, after the warm-up."""

    completed_ms: list[float]
    prizes_ms: list[float] = []
    errors: dict[str, int] = {}

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        return cls(
            completed_ms=[round(s.completed_ms, 2) for s in samples if s.completed_ms is not None],
            prizes_ms=[round(s.prizes_ms, 2) for s in samples if s.prizes_ms is not None],
            errors=Counter(sample.error for sample in samples if sample.error),
        )

    @property
    def all_ms(self) -> list[float]:
        """A purchase that failed counts as one that never ended, so failing cannot look quick."""
        return self.completed_ms + [math.inf] * sum(self.errors.values())


def measured(plan: Plan, observed: Observed) -> list[Sample]:
    return [sample for sample in observed.samples if not plan.stages[sample.stage].warm_up]


def by_target(plan: Plan, observed: Observed) -> dict[str, Timings]:
    samples = measured(plan, observed)
    return {t.name: Timings.of([s for s in samples if s.target == t.name]) for t in plan.targets}


def completions_per_s(samples: Sequence[Sample], from_s: float, for_s: float) -> float:
    """By when each purchase ended, whenever it began."""
    ends_s = (s.due_at_s + s.completed_ms / 1000 for s in samples if s.completed_ms is not None)
    return sum(from_s <= end_s < from_s + for_s for end_s in ends_s) / for_s


def longest_sequence(spans: Iterable[tuple[float, float]]) -> int:
    """The most calls that ran one after another, given when each started and ended."""
    count, free_at = 0, -math.inf
    for start, end in sorted(spans, key=lambda span: span[1]):
        if start >= free_at:
            count, free_at = count + 1, end
    return count


def growth(series: Sequence[float]) -> float:
    """The last quarter against the second, as a share. The first is left for pools to fill."""
    quarter = max(len(series) // 4, 1)
    return median(series[-quarter:]) / median(series[quarter : 2 * quarter]) - 1
