"""Text as search terms: identifiers whole and in their parts, with word endings removed."""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain

WORD = re.compile(r"[^\W\d]\w{1,63}")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_ENDING = re.compile(
    r"(?<=...)(?:ations?|at(?:e[ds]?|ing|ors?)|ions?|ing|ers?|ed|es|e|ly|(?<![su])s)$"
)
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after also am an and any are as at be because been before being but by can could
        did do does doesn don for from had has have he here how if in into is isn it its just like
        me my no not of on one only or other our out should so some such than that the their them
        then there these they this those to too us ve very was we were what when where which while
        who why will with would you your self def return import const let var func fn pub""",
    )
)


def count_terms(text: str) -> Counter[str]:
    return Counter(chain.from_iterable(map(terms_of, WORD.findall(text))))


@lru_cache(maxsize=16_384)
def terms_of(word: str) -> tuple[str, ...]:
    """`parseHeaders` and `parse_header` both give `pars`, `head` and `parsehead`."""
    parts = [part.lower() for part in _PART.findall(word)]
    kept = [part for part in parts if len(part) > 1 and part not in _STOP_WORDS]
    if len(parts) > 1:
        kept.append("".join(parts))
    return tuple(map(_stem, kept))


def _stem(word: str) -> str:
    stem = _ENDING.sub("", word.removesuffix("ies") + "y" if word.endswith("ies") else word)
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] else stem
