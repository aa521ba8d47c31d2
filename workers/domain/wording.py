"""Counts and bounded lists, as the handoff writes them."""

from collections.abc import Sequence

from workers.domain.attempt import Usage
from workers.domain.text import shortened

_LISTED = 10
_LONGEST_ITEM = 200


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(items: Sequence[str]) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(shortened(item, _LONGEST_ITEM) for item in items[:_LISTED])
    more = len(items) - _LISTED
    return f"{shown} and {more} more" if more > 0 else shown


def describe_usage(usage: Usage) -> str:
    if not usage.requests:
        return "no model request"
    tokens = usage.input_tokens + usage.output_tokens
    return f"{counted(usage.requests, 'request')}, {tokens:,} tokens, {describe_cost(usage)}"


def describe_cost(usage: Usage) -> str:
    return "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.2f}"
