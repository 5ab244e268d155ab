"""How a written step becomes a step, and what it can get wrong."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import ValidationError

from twinstep.catalog.explain import explain
from twinstep.core.codec import JsonObject
from twinstep.core.services import Service, ServiceCaller, service_step
from twinstep.core.steps import Phase, Step
from twinstep.economy.catalog import Catalog
from twinstep.economy.fields import Problem, unknown
from twinstep.economy.mechanics import BUILT_IN_STEPS

Kinds = Mapping[str, type[Step]]


def step_kinds(
    custom_steps: Sequence[type[Step]], services: Mapping[str, Service], caller: ServiceCaller
) -> Kinds:
    """The steps that a product or an admin may name."""
    served = [service_step(name, service, caller) for name, service in services.items()]
    return {kind.action: kind for kind in (*custom_steps, *served, *BUILT_IN_STEPS)}


def arguments_of(written: JsonObject) -> JsonObject:
    return {name: value for name, value in written.items() if name != "action"}


def step_problems(
    written: JsonObject, phase: Phase, kinds: Kinds, catalog: Catalog, *, admin: bool
) -> Iterator[Problem]:
    action = written.get("action")
    if not isinstance(action, str) or action not in kinds:
        missing = f"a step needs the key 'action', and this has only {list(written)}"
        yield ("action",), missing if action is None else unknown("action", action, kinds)
        return
    kind = kinds[action]
    if phase not in kind.phases:
        yield ("action",), f"{action} belongs under {kind.phases[0]}, not {phase}"
    if kind.admin_only and not admin:
        yield ("action",), f"{action} is for admins only, so no product may use it"
    arguments = arguments_of(written)
    try:
        step = kind.model_validate(arguments)
    except ValidationError as error:
        yield from explain(error, kind)
        # A misspelt key should not hide a misspelt name beside it.
        faulty = {fault["loc"][0] for fault in error.errors() if fault["loc"]}
        try:
            step = kind.model_validate({k: v for k, v in arguments.items() if k not in faulty})
        except ValidationError:
            return
    yield from (((field,), message) for field, message in step.problems(catalog))
