"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from workers.domain.errors import UserError

MAX_TASK_CHARACTERS = 200_000
# How Python keeps the bytes of an argument that it cannot decode.
_NOT_TEXT = re.compile("[\ud800-\udfff]")

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Repo = Annotated[Path, typer.Option("--repo", help="A local git repository.")]
RepoName = Annotated[
    str | None, typer.Option("--repo", help="Only this repository: owner/name, or a local path.")
]
TaskText = Annotated[str | None, typer.Option("--task", help="The problem, in words.")]
TaskFile = Annotated[Path | None, typer.Option("--task-file", help="A file that holds the task.")]


class CommandError(UserError):
    """Under `--json`, `fields` are printed beside the error."""

    def __init__(self, message: str, fields: dict[str, object]) -> None:
        super().__init__(message)
        self.fields = fields


def read_task(text: str | None, file: Path | None) -> str:
    """The task, from whichever of `--task` and `--task-file` was given."""
    if file is not None and text is None:
        try:
            with file.open(encoding="utf-8-sig") as lines:
                text = lines.read(MAX_TASK_CHARACTERS + 1)
        except OSError as error:
            raise UserError(f"Cannot read {file}: {error.strerror}. Check --task-file.") from error
        except UnicodeDecodeError as error:
            raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    elif text is None or file is not None:
        raise UserError("Give the task with either --task TEXT or --task-file FILE.")
    if len(text) > MAX_TASK_CHARACTERS:
        raise UserError(f"The task is over {MAX_TASK_CHARACTERS:,} characters. Shorten it.")
    if not text.strip():
        raise UserError("The task is empty. Describe the problem in a sentence or more.")
    if _NOT_TEXT.search(text):
        raise UserError("--task is not UTF-8 text. Set the terminal to UTF-8, or use --task-file.")
    return text.strip()
