"""Keeps what the model reads short, and keeps other people's text marked as data."""

import hashlib


def keep_start(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[{len(text) - limit:,} more characters left out]"


def keep_ends(text: str, limit: int) -> str:
    """Keep a little of the start and most of the end, where a command states its result."""
    if len(text) <= limit:
        return text
    head = limit // 4
    return f"{text[:head]}\n[{len(text) - limit:,} characters left out]\n{text[head - limit :]}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def as_data(text: str) -> str:
    """The fence is named after the text's own hash, which no text can contain."""
    tag = f"untrusted-data-{digest(text)}"
    return f"<{tag}>\n{text}\n</{tag}>"
