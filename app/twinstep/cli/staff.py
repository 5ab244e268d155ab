"""The staff log, and the act that a command puts in it."""

import getpass
import os
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from twinstep.cli.options import JsonFlag
from twinstep.cli.output import print_json, print_table
from twinstep.cli.running import operate

if TYPE_CHECKING:
    from twinstep.core.acts import Act

ReasonFlag = Annotated[str | None, typer.Option("--reason", help="Why, for the staff log.")]


def own_act(kind: str, reason: str | None) -> "Act":
    """An act of the user who is running this command."""
    from twinstep.core.acts import Act
    from twinstep.core.payments import MAX_REASON_LENGTH

    if reason and len(reason) > MAX_REASON_LENGTH:
        raise typer.BadParameter(f"--reason may have up to {MAX_REASON_LENGTH} characters")
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = f"uid {os.getuid()}"
    return Act(kind, as_text(user), reason and as_text(reason))


def as_text(argument: str) -> str:
    return os.fsencode(argument).decode(errors="replace")


def _time_flag(help_text: str) -> object:
    return typer.Option(parser=datetime.fromisoformat, metavar="TIME", help=help_text)


def log(
    since: Annotated[datetime | None, _time_flag("ISO 8601, in UTC or with an offset.")] = None,
    until: Annotated[datetime | None, _time_flag("Not included.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=500)] = 100,
    cursor: Annotated[str, typer.Option(help="Where the previous page stopped.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """List what staff did, newest first."""
    from twinstep.core.paging import Paging

    page = operate(lambda it: it.staff_log.page(Paging(cursor, limit), since=since, until=until))
    if as_json:
        print_json(page)
        return
    rows = [
        (f"{each.at:%F %T}", each.actor, each.act, each.player, each.transaction, each.reason)
        for each in page.entries
    ]
    columns = ("at (UTC)", "actor", "act", "player", "transaction", "reason")
    print_table(columns, rows, empty="Nothing is logged.")
    if page.next:
        print(f"For more, add --cursor={page.next}")
