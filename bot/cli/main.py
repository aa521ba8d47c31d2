"""The entry point: registers each command, and turns errors into messages."""

import json
import os
import sys

import typer

from bot.cli.demo import demo
from bot.cli.fix import fix
from bot.cli.init import init
from bot.cli.locate import locate
from bot.cli.logs import logs
from bot.cli.options import CommandError
from bot.cli.serve import serve
from bot.cli.status import status
from workers.domain.errors import UserError

BAD_INPUT = 2

app = typer.Typer(
    name="drafthand",
    help="Opens draft pull requests and proves each fix by running the tests.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, serve, fix, locate, logs, init, status):
    app.command()(command)


def main() -> None:
    # The model library would otherwise print a banner and look for updates.
    os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
    try:
        sys.exit(app(standalone_mode=False))
    except UserError as error:
        _print_json_error(str(error), error.fields if isinstance(error, CommandError) else {})
        print(f"drafthand: {error}", file=sys.stderr)
    except typer.TyperException as error:
        _print_json_error(error.format_message(), {})
        print(f"{error.format_message()}\nSee `drafthand COMMAND --help`.", file=sys.stderr)
    sys.exit(BAD_INPUT)


def _print_json_error(message: str, fields: dict[str, object]) -> None:
    if "--json" in sys.argv:
        print(json.dumps({"error": message, **fields}))
