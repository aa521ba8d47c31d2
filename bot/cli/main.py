"""The entry point: registers each command, and turns errors into messages."""

import json
import sys

import typer

from workers.domain.errors import UserError

app = typer.Typer(
    help="Opens draft pull requests and proves each fix by running the tests.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except UserError as error:
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)}))
        print(f"drafthand: {error}", file=sys.stderr)
        sys.exit(2)
