"""What loads, but is probably a mistake. Only `catalog check` looks for it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import iso4217

from twinstep.catalog.document import Node
from twinstep.catalog.loading import Finding, finding, load_with_tree
from twinstep.catalog.text_fields import written_steps
from twinstep.core.codec import JsonObject
from twinstep.core.steps import Step
from twinstep.economy.catalog import Catalog, Product
from twinstep.economy.fields import Location, Problem, within
from twinstep.economy.limits.steps import CountLimit
from twinstep.economy.lottery.model import Lottery
from twinstep.economy.step_up.model import Stage
from twinstep.economy.wallet.steps import Deposit


def lint(path: Path, custom_steps: Sequence[type[Step]]) -> tuple[Catalog, list[str]]:
    """The catalogue, and its warnings as `file:line: warning: message`. Raises CatalogError."""
    catalog, root = load_with_tree(path, custom_steps)
    problems = [*_pity_warnings(catalog)]
    for name, product in catalog.products.items():
        problems += within(("products", name), _price_warnings(product))
    findings = {finding(root.path(location), message) for location, message in problems}
    for action, step in written_steps(root):
        if action.value in catalog.actions:
            findings.update(_argument_warnings(step))
    return catalog, [f"{path}:{line}: warning: {text}" for line, text in sorted(findings)]


def _price_warnings(product: Product) -> Iterator[Problem]:
    stages = product.step_up.stages if product.step_up else ()
    parts: dict[Location, Stage] = {("step_up", "stages", n): s for n, s in enumerate(stages)}
    for location, part in (parts | {(): product}).items():
        bought_with = (stages or [product]) if part is product else [part]
        free = _is_free(product) and any(map(_is_free, bought_with))
        for index, step in enumerate(part.acquire):
            if step["action"] == Deposit.action and step.get("price"):
                where = (*location, "acquire", index, "price")
                yield from within(where, _code_warnings(step["price"]))
                if free:
                    yield where, "this gives paid currency, but the product costs nothing"


def _is_free(stage: Stage) -> bool:
    return all(step["action"] == CountLimit.action for step in stage.consume)


def _code_warnings(price: JsonObject) -> Iterator[Problem]:
    code = price["currency"]
    if code not in iso4217.raw_table:
        named = (each.code for each in iso4217.Currency if each.currency_name.upper() == code)
        hint = next((f"; did you mean {meant!r}?" for meant in named), "")
        yield ("currency",), f"{code!r} is not a current ISO 4217 code{hint}"


def _pity_warnings(catalog: Catalog) -> Iterator[Problem]:
    groups: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    for name, lottery in catalog.lotteries.items():
        if lottery.remembers:
            groups[lottery.pity_group or name][name] = _counted_tiers(lottery)
    for group, members in groups.items():
        spellings: dict[str, tuple[str, str]] = {}
        for position, (name, tiers) in enumerate(members.items()):
            shares = position == 0 or any(
                tiers.keys() & theirs for other, theirs in members.items() if other != name
            )
            for tier, index in tiers.items():
                first, owner = spellings.setdefault(_folded(tier), (tier, name))
                if first not in tiers:
                    shares = True
                    yield (
                        ("lotteries", name, "tiers", index, "name"),
                        f"the pity group {group!r} keeps two counters, "
                        f"for {tier!r} here and {first!r} in {owner!r}",
                    )
            if not shares:
                yield (
                    ("lotteries", name, "tiers", min(tiers.values()), "name"),
                    f"it shares no counter with the pity group {group!r}: tiers share by name",
                )


def _counted_tiers(lottery: Lottery) -> dict[str, int]:
    return {tier.name: index for index, tier in enumerate(lottery.tiers) if tier.remembers}


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def _argument_warnings(arguments: Node) -> Iterator[Finding]:
    """A service declares no types, so nothing says which of its arguments are text."""
    for node in arguments.walk():
        if node.bare_key:
            yield node.line, f"{node.label!r} follows a comma, so it is a key: quote the text"
        elif type(node.value) in (int, float) and not _is_plain_number(node):
            message = f"for {node.typed} the service gets the number {node.value}"
            yield node.line, f"{message}: if it is text, quote it"


def _is_plain_number(node: Node) -> bool:
    return node.typed in (str(node.value), f"{node.value:_}")
