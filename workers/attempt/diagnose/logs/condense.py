"""Cuts a stream of any length down to the passages that are worth reading line by line.

This is the only code that sees every byte, so it works on blocks and never loops over lines.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

BLOCK_BYTES = 256 * 1024
_TAIL_BLOCKS = 2
_BYTES_BEFORE = 1500
_BYTES_AFTER = 3500
_HITS_PER_BLOCK = 12
_WINDOWS_PER_MARKER = 8
_SHAPE_BYTES = 160
_DIGITS = b"0123456789"

# Each starts with a literal, which the regular expression engine finds at the speed of C.
_MARKERS = tuple(
    re.compile(marker)
    for marker in (
        rb"FAIL",
        rb"ERR(?:OR|!)",
        rb"Error(?:[:\x1b\r\n]| \d| \[)",
        rb"Exception(?:[:\r\n]| in )",
        rb"Traceback \(",
        rb"Failure[:/s]",
        rb"rror(?<=error)(?:[:\[\]\x1b]| [A-Z]{2}| {2})",
        rb"panic(?::|ked at)",
        rb"k (?<=not ok )",
        rb"\xe2(?:\x9c[\x95-\x98]|\x97\x8f)",
        rb"fa(?:tal:|iled\b|iling\b|ult \(core)",
    )
)


@dataclass(frozen=True)
class _Window:
    offset: int
    content: bytes


class _Sample:
    """The first and the last few windows around one marker, no two for lines of one shape."""

    def __init__(self, marker: re.Pattern[bytes]) -> None:
        self._marker = marker
        self._shapes: Counter[bytes] = Counter()
        self._first: list[_Window] = []
        self._last: deque[_Window] = deque(maxlen=_WINDOWS_PER_MARKER)

    def scan(self, text: bytes, start: int, end: int, offset: int) -> None:
        for hit in islice(self._marker.finditer(text, start, end), _HITS_PER_BLOCK):
            at = hit.start()
            shape = text[at : at + _SHAPE_BYTES].partition(b"\n")[0].translate(None, _DIGITS)
            self._shapes[shape] += 1
            if self._shapes[shape] == 1:
                begin = max(0, at - _BYTES_BEFORE)
                kept = self._first if len(self._first) < _WINDOWS_PER_MARKER else self._last
                kept.append(_Window(offset + begin, text[begin : at + _BYTES_AFTER]))

    def windows(self) -> list[_Window]:
        return [*self._first, *self._last]


def condense(chunks: Iterable[bytes]) -> list[bytes]:
    """The log's end, and what surrounds signs of failure before it, in log order."""
    samples = [_Sample(marker) for marker in _MARKERS]
    tail: deque[bytes] = deque()
    before, offset = b"", 0
    for block in _blocks(chunks):
        tail.append(block)
        if len(tail) > _TAIL_BLOCKS:
            oldest = tail.popleft()
            text = before + oldest + tail[0][:_BYTES_AFTER]
            for sample in samples:
                sample.scan(text, 0, len(text), offset - len(before))
            before, offset = oldest[-_BYTES_BEFORE:], offset + len(oldest)
    windows = [window for sample in samples for window in sample.windows()]
    return _merge([*windows, _Window(offset, b"".join(tail))])


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same blocks however the stream was divided."""
    pending = bytearray()
    for chunk in chunks:
        for start in range(0, len(chunk), BLOCK_BYTES):
            pending += chunk[start : start + BLOCK_BYTES]
            if len(pending) >= BLOCK_BYTES:
                yield bytes(pending[:BLOCK_BYTES])
                del pending[:BLOCK_BYTES]
    yield bytes(pending)


def _merge(windows: list[_Window]) -> list[bytes]:
    passages: list[bytes] = []
    end = -1
    for window in sorted(windows, key=lambda window: window.offset):
        if window.offset <= end:
            passages[-1] += window.content[end - window.offset :]
        else:
            passages.append(window.content)
        end = max(end, window.offset + len(window.content))
    return passages
