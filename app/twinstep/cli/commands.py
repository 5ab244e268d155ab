"""Lists the commands. Each imports what it needs when it runs, so that the quick ones are quick."""

from importlib.metadata import version
from typing import Annotated

import typer

from twinstep.cli import (
    catalog,
    codes,
    deployment,
    doctor,
    jobs,
    local,
    odds,
    operations,
    players,
    publishing,
    report,
    stack,
    staff,
    stores,
)

commands = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("twinstep"))
        raise typer.Exit


@commands.callback()
def _twinstep(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A transaction executor for game economies: every charge ends in delivery or a refund."""


commands.command()(local.demo)
commands.command()(local.init)
commands.command()(local.dev)
commands.command()(deployment.provision)
commands.command()(deployment.serve)
commands.command()(deployment.worker)
commands.command()(deployment.token)
commands.command()(stack.bundle)
commands.command()(stack.deploy)
catalog.catalog.command()(publishing.diff)
catalog.catalog.command()(publishing.publish)
catalog.catalog.command()(publishing.history)
catalog.catalog.command()(publishing.rollback)
catalog.catalog.command()(publishing.cancel)
commands.add_typer(catalog.catalog, name="catalog")
commands.command()(odds.odds)
commands.add_typer(codes.codes, name="codes")
commands.add_typer(report.report, name="report")
commands.add_typer(stores.stores, name="stores")
commands.command()(doctor.doctor)
commands.command()(jobs.jobs)
commands.command()(jobs.pipe)
commands.command()(operations.audit)
commands.command()(staff.log)
commands.add_typer(players.player, name="player")
commands.add_typer(operations.transactions, name="transactions")
commands.add_typer(operations.dead_letters, name="dead-letters")
