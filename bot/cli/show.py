"""`drafthand show`."""

import json
import sys
from typing import Annotated

import typer

from bot.cli.options import AsJson
from workers.domain.errors import UserError


def show(
    run: Annotated[str, typer.Argument(help="A run's id, or its beginning.")],
    patch: Annotated[
        bool, typer.Option("--patch", help="Print only the patch, for `git apply`.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show one run in full: task, turns, diff, handoff, cost and audit."""
    from bot.cli.run_report import read_report, show_report
    from workers.settings import load_settings
    from workers.store.database import open_database
    from workers.store.history import run_named

    if patch and as_json:
        raise UserError("Leave out --patch: the JSON holds it, as `patch`.")
    database = open_database(load_settings().database)
    with database.read() as session:
        found = run_named(session, run)
    if patch:
        sys.stdout.buffer.write(found.latest_patch.encode())
    elif as_json:
        print(json.dumps(read_report(database, found)))
    else:
        show_report(read_report(database, found))
