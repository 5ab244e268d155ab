"""What a well-formed catalogue can still get wrong: its references, and its rules together."""

from collections.abc import Iterable, Iterator, Sequence

from twinstep.catalog.steps import Kinds, arguments_of, step_kinds, step_problems
from twinstep.core.codec import JsonObject
from twinstep.core.services import Service, ServiceRequest
from twinstep.core.steps import Outcome, Phase, Step
from twinstep.economy.catalog import Catalog, Product
from twinstep.economy.fields import Location, Problem, within
from twinstep.economy.inventory.model import MAX_CONVERSIONS
from twinstep.economy.limits.steps import CountLimit
from twinstep.economy.lottery.mechanic import lottery_problems
from twinstep.economy.mechanics import BUILT_IN_STEPS, INTERNAL_STEPS
from twinstep.economy.offers import Offer
from twinstep.economy.step_up.model import Stage


def catalog_problems(catalog: Catalog, custom_steps: Sequence[type[Step]]) -> Iterator[Problem]:
    for name in catalog.items:
        yield from within(("items", name), _item_problems(name, catalog))
    for name, lottery in catalog.lotteries.items():
        yield from within(("lotteries", name), lottery_problems(lottery, catalog))
    taken = {kind.action for kind in (*BUILT_IN_STEPS, *INTERNAL_STEPS)}
    for kind in custom_steps:
        if kind.action in taken:
            yield (), f"the app's step {kind.action!r} has the name of another step"
        taken.add(kind.action)
    for name in taken.intersection(catalog.actions):
        yield ("actions", name), f"{name!r} is already the name of a step"
    products = _Products(catalog, step_kinds(custom_steps, catalog.actions, _call_nothing))
    for name, product in catalog.products.items():
        yield from within(("products", name), products.problems(product))


def _item_problems(name: str, catalog: Catalog) -> Iterator[Problem]:
    if name in catalog.currencies:
        yield (), f"{name!r} is a currency too, so a price could not tell them apart"
    into = catalog.items[name].converts_to
    if into is None:
        return
    yield from ((("converts_to", key), message) for key, message in catalog.reward_problems(into))
    chain = [name, *catalog.conversions(name)]
    if name in chain[1:]:
        yield ("converts_to",), f"a cycle of conversions: {' → '.join(chain)}"
    elif len(set(chain)) > MAX_CONVERSIONS + 1:
        message = f"a cycle, or more than {MAX_CONVERSIONS} conversions in a row"
        yield ("converts_to",), f"{message}: {' → '.join(chain)}"


class _Products:
    def __init__(self, catalog: Catalog, kinds: Kinds) -> None:
        self._catalog = catalog
        self._kinds = kinds
        self._resets: dict[str, str] = {}

    def problems(self, product: Product) -> Iterator[Problem]:
        starts, ends = product.starts_at, product.ends_at
        if starts and ends and self._catalog.instant(ends) <= self._catalog.instant(starts):
            yield ("ends_at",), "it is not after starts_at"
        stages: dict[Location, Stage] = {
            ("step_up", "stages", index): stage
            for index, stage in enumerate(product.step_up.stages if product.step_up else ())
        }
        faults = [*self._step_problems(product)]
        for location, stage in stages.items():
            faults += within(location, self._step_problems(stage))
        yield from faults
        if faults:
            return
        own = self._offer(product)
        if not (stages or own.consume or own.acquire):
            yield ("acquire", 0), "a product needs at least one step"
        for location, stage in (stages or {(): Stage()}).items():
            offer = own + self._offer(stage)
            yield from ((location, message) for message in offer.problems(self._catalog))
            yield from ((location, message) for message in self._counter_problems(offer))

    def _step_problems(self, stage: Stage) -> Iterator[Problem]:
        phases: dict[Phase, Sequence[JsonObject]] = {
            "consume": stage.consume,
            "acquire": stage.acquire,
        }
        for phase, steps in phases.items():
            for index, written in enumerate(steps):
                problems = step_problems(written, phase, self._kinds, self._catalog, admin=False)
                yield from within((phase, index), problems)

    def _counter_problems(self, offer: Offer) -> Iterator[str]:
        for step in offer.consume:
            if isinstance(step, CountLimit):
                first = self._resets.setdefault(step.counter, step.reset)
                if first != step.reset:
                    yield f"the counter {step.counter!r} resets {step.reset} here, {first} above"

    def _offer(self, stage: Stage) -> Offer:
        return Offer(self._steps(stage.consume), self._steps(stage.acquire))

    def _steps(self, written: Iterable[JsonObject]) -> list[Step]:
        return [self._kinds[step["action"]].model_validate(arguments_of(step)) for step in written]


async def _call_nothing(service: Service, request: ServiceRequest) -> Outcome:
    raise AssertionError("checking a catalogue runs no step")
