"""Reads a log once, as a stream."""

import hashlib
import re
from collections.abc import Iterable

from workers.attempt.diagnose.logs.condense import condense
from workers.attempt.diagnose.logs.lines import clean_lines
from workers.attempt.diagnose.logs.report import Location, LogReport
from workers.domain.redaction import Redactor


def read_log(chunks: Iterable[bytes], redactor: Redactor) -> LogReport:
    excerpt = "\n".join(clean_lines(condense(chunks), redactor))[-8000:]
    tests = tuple(re.findall(r"^FAILED (\S+)", excerpt, re.MULTILINE))
    named = re.findall(r"([\w./-]+\.[a-z]+):(\d+)", excerpt)
    return LogReport(
        excerpt=excerpt,
        fingerprint=hashlib.sha256(re.sub(r"\d+", "", excerpt).encode()).hexdigest()[:16],
        tests=tests,
        locations=tuple(Location(path, int(line)) for path, line in named),
        problem=None if excerpt else "empty",
    )
