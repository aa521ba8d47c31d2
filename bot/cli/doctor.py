"""`drafthand doctor`: its options. The checks are slower to import."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import AsJson


def doctor(
    repo: Annotated[
        Path | None, typer.Option(help="Only set this repository up, and run its checks.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the App, model, database, broker and sandbox.

    Exits with 0 when all is ready, 1 when something is not, and 2 for bad input.
    """
    if repo is None:
        from bot.cli.checkup.service import report_on_service

        is_ready = report_on_service(as_json=as_json)
    else:
        from bot.cli.checkup.repository import report_on_repository

        is_ready = report_on_repository(repo, as_json=as_json)
    raise typer.Exit(0 if is_ready else 1)
