"""Rank a workspace's files by how likely a task is to change them."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from workers.attempt.diagnose.locate.outline import Symbol, outline
from workers.attempt.diagnose.locate.terms import count_terms

if TYPE_CHECKING:
    from workers.attempt.workspace.workspace import Workspace


@dataclass(frozen=True)
class RankedFile:
    path: str
    score: float
    symbols: tuple[Symbol, ...]


def rank_files(
    workspace: "Workspace", text: str, cache: Path, limit: int = 10
) -> tuple[RankedFile, ...]:
    """The readable files that `text` is most likely about, best first."""
    wanted = count_terms(text).keys()
    entries = workspace.mirror.entries(workspace.tree)
    paths = [path for path in workspace.files() if entries[path].mode.startswith("100")]
    sources = dict(
        zip(paths, workspace.mirror.read_blobs([entries[p].blob for p in paths]), strict=True)
    )
    found = {
        path: wanted & count_terms(f"{path} {source.decode(errors='replace')}").keys()
        for path, source in sources.items()
    }
    holders = Counter(term for terms in found.values() for term in terms)
    scores = {
        path: sum(math.log(1 + len(paths) / holders[term]) for term in terms)
        for path, terms in found.items()
    }
    return tuple(
        RankedFile(
            path,
            scores[path],
            tuple(s for s in outline(path, sources[path]) if wanted & count_terms(s.name).keys())[
                :3
            ],
        )
        for path in sorted(paths, key=lambda path: -scores[path])[:limit]
    )
