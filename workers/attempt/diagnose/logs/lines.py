"""Turns raw passages into the lines that a person would have seen, without secrets."""

import re
from collections.abc import Iterable

from workers.domain.redaction import Redactor

GAP = "[...]"

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|.?)")
_DECORATION = re.compile(
    r"^\ufeff?(?:\[?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z\]? ?)?(?:##\[(?:end)?group\])?"
)


def clean_lines(passages: Iterable[bytes], redactor: Redactor) -> list[str]:
    lines: list[str] = []
    for passage in passages:
        text = _ANSI.sub("", passage.decode(errors="replace"))
        shown = (
            _DECORATION.sub("", line.rstrip().rpartition("\r")[2]) for line in text.split("\n")
        )
        lines += [GAP, *redactor.redact_log("\n".join(filter(None, shown))).split("\n")]
    return [line[:400] for line in lines[1:] if line]
