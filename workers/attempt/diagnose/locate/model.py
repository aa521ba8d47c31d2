"""From signals to each file's chance of being the one to change: a weighted sum and a softmax."""

import math
from collections.abc import Mapping, Sequence

from workers.attempt.diagnose.locate.signals import Candidate

Signals = Mapping[str, float]

# Provisional until printed by benchmarks/fit_locate.py; docs/locate.md says what each signal is.
WEIGHTS = {
    "text": 1.3,
    "title": 1.0,
    "path": 0.4,
    "definition_words": 0.5,
    "defines": 0.2,
    "similar_commits": 1.6,
    "cited_commits": 1.4,
    "named": 1.5,
    "located": 1.0,
    "functions": 0.7,
    "function_name": 1.2,
    "closest_commit": 1.0,
    "commit_messages": 0.7,
    "changed_with_tests": 0.5,
    "phrases": 0.8,
    "quotes": 0.7,
    "member_named": 0.3,
    "path_covered": 0.8,
    "module_named": 0.2,
    "named_like_test": 0.2,
    "commits": -0.8,
    "idleness": -0.5,
    "folder_file": -0.7,
    "peripheral": -1.0,
    "asked_docs": 0.0,
    "asked_config": 0.0,
    "asked_test": -1.0,
    "unasked_docs": -4.0,
    "unasked_config": -3.0,
    "unasked_test": -4.0,
    "imported": 0.9,
}


def with_imports(candidates: Sequence[Candidate], weights: Mapping[str, float]) -> list[Signals]:
    """Each candidate's signals, and one more: how likely its importers are, going by the rest."""
    likely = chances([candidate.signals for candidate in candidates], weights)
    pulls = [
        sum(likely[at] * strength for at, strength in candidate.importers.items())
        for candidate in candidates
    ]
    strongest = max(pulls) + 0.05
    return [
        {**candidate.signals, "imported": pull / strongest}
        for candidate, pull in zip(candidates, pulls, strict=True)
    ]


def chances(rows: Sequence[Signals], weights: Mapping[str, float]) -> list[float]:
    odds = [math.exp(sum(weights[name] * value for name, value in row.items())) for row in rows]
    total = sum(odds)
    return [odd / total for odd in odds]
