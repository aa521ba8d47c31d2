import re
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, which Debian 12 has, matches those wrongly. An atomic group works."""
    sources = [file for package in ("bot", "workers") for file in (ROOT / package).rglob("*.py")]
    assert sources
    assert [file.name for file in sources if re.search(r"\)[*+?]\+", file.read_text())] == []
