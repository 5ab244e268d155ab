"""The commands that make, show and withdraw codes."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from twinstep.cli.options import CatalogFlag, JsonFlag
from twinstep.cli.output import plain, print_json, print_table
from twinstep.cli.running import operate, todays_catalog
from twinstep.cli.staff import ReasonFlag, as_text, own_act

if TYPE_CHECKING:
    from pathlib import Path

    from twinstep.economy.catalog import Catalog
    from twinstep.wiring import Runtime

codes = typer.Typer(no_args_is_help=True, help="Make, show and withdraw promo codes.")

_MAX_COUNT = 1_000_000


@codes.command()
def create(
    product: Annotated[str, typer.Argument(help="What a code gives. Any price is still charged.")],
    code: Annotated[
        str | None, typer.Option(metavar="TEXT", help="One code, for every player once.")
    ] = None,
    count: Annotated[
        int | None, typer.Option(min=1, max=_MAX_COUNT, help="So many random single-use codes.")
    ] = None,
    max_uses: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="How many players may redeem each.")
    ] = None,
    expires: Annotated[
        str | None, typer.Option(metavar="TIME", help="In the game's time zone, or with an offset.")
    ] = None,
    reason: ReasonFlag = None,
    catalog: CatalogFlag = None,
) -> None:
    """Print new codes, one a line. Keep them: the table holds only their digests."""
    from twinstep.economy.fields import parse_moment

    if (code is None) == (count is None):
        raise typer.BadParameter("give either --code or --count")
    try:
        expires_at = None if expires is None else parse_moment(expires)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--expires") from error
    act, today = own_act("codes", reason), _catalog(catalog)

    async def make(runtime: "Runtime") -> None:
        desk = runtime.code_desk
        terms = desk.draft(today, product, max_uses or (1 if count else None), expires_at)
        if code is not None:
            await desk.create(as_text(code), terms, act)
            print(plain(as_text(code)))
        elif count:
            async for texts in desk.generate(count, terms, act):
                print(*texts, sep="\n", flush=True)

    operate(make)
    if not today.products[product].hidden:
        note = f"twinstep: note: {product} is not `hidden`, so players can also get it with no code"
        print(plain(note), file=sys.stderr)


@codes.command()
def show(code: str, as_json: JsonFlag = False, catalog: CatalogFlag = None) -> None:
    """Say what a code gives, and whether it still can."""
    renames = _catalog(catalog).renames
    found = operate(lambda it: it.code_desk.find(as_text(code), renames))
    if as_json:
        print_json(found)
        return
    facts = found.model_dump(mode="json", exclude_none=True)
    print_table(("fact", "value"), [*facts.items()], empty="")


@codes.command()
def withdraw(
    code: Annotated[str, typer.Argument(help="A code, or - to read one from each line of stdin.")],
    reason: ReasonFlag = None,
) -> None:
    """Stop codes for good. What they have given stays given."""
    from twinstep.core.errors import Rejected
    from twinstep.core.renames import NO_RENAMES
    from twinstep.economy.codes.spelling import essence

    act = own_act("code_withdrawal", reason)
    typed = [as_text(code)]
    if code == "-":
        typed = [*filter(essence, sys.stdin.buffer.read().decode(errors="replace").splitlines())]

    async def stop(runtime: "Runtime") -> bool:
        all_known = True
        for each in typed:
            try:
                await runtime.code_desk.withdraw(each, NO_RENAMES, act)
                print(plain(f"{each} is withdrawn."))
            except Rejected as rejection:
                print(plain(f"twinstep: {each}: {rejection}"), file=sys.stderr)
                all_known = False
        return all_known

    sys.exit(0 if operate(stop) else 1)


def _catalog(path: "Path | None") -> "Catalog":
    from twinstep.settings import Settings

    return todays_catalog(Settings.load(catalog=path))
