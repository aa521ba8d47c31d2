"""What was learned from a log."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

Problem = Literal["empty", "binary"]


@dataclass(frozen=True)
class Location:
    """A file as the log spells it, with forward slashes. Formatters name no line."""

    path: str
    line: int | None = None


@dataclass(frozen=True)
class LogReport:
    excerpt: str
    fingerprint: str
    tests: tuple[str, ...] = ()
    locations: tuple[Location, ...] = ()
    problem: Problem | None = None
    infrastructure: str | None = None

    def files_in(self, paths: Collection[str]) -> tuple[str, ...]:
        """The repository's files that the log names, in the order of `locations`."""
        by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            by_name[path.rpartition("/")[2]].append(path)
        found = (
            _resolve(location.path, by_name[location.path.rpartition("/")[2]])
            for location in self.locations
        )
        return tuple(dict.fromkeys(path for path in found if path is not None))


def _resolve(named: str, candidates: list[str]) -> str | None:
    if within := [path for path in candidates if f"/{named}".endswith(f"/{path}")]:
        return max(within, key=len)
    below = [path for path in candidates if path.endswith(f"/{named}")]
    return below[0] if len(below) == 1 else None
