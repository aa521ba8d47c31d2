"""The demo's repository. It needs only Python's own library, so set-up downloads nothing."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

PRICES = '''\
def total(prices, discount_percent=0):
    """The sum of the prices in cents, less the discount."""
    return sum(prices) - discount_percent
'''
FIXED_PRICES = PRICES.replace("- discount_percent", "* (100 - discount_percent) // 100")

PRICE_TESTS = """\
import unittest

from shop.prices import total


class TotalTest(unittest.TestCase):
    def test_adds_the_prices(self):
        self.assertEqual(total([250, 750]), 1000)
"""
DISCOUNT_TEST = """
    def test_a_discount_is_a_percentage(self):
        self.assertEqual(total([250, 750], discount_percent=10), 900)
"""

RECEIPT = """\
def receipt_line(name, cents):
    return f"{name}: {cents // 100}.{cents % 100:02}"
"""
BROKEN_RECEIPT = RECEIPT.replace(":02}", "}")
UNTIDY_RECEIPT = RECEIPT.replace("cents):", "cents):   ")

RECEIPT_TESTS = """\
import unittest

from shop.receipt import receipt_line


class ReceiptTest(unittest.TestCase):
    def test_cents_have_two_digits(self):
        self.assertEqual(receipt_line("Tea", 305), "Tea: 3.05")
"""

_FORMATTER = '''\
"""Strips trailing white space. With --check, only names the files that have some."""
import sys
from pathlib import Path

untidy = 0
for path in sorted(Path("shop").glob("*.py")):
    text = path.read_text()
    tidy = "".join(line.rstrip() + "\\n" for line in text.splitlines())
    if tidy != text and "--check" in sys.argv:
        print(f"Would reformat: {path}")
        untidy += 1
    elif tidy != text:
        path.write_text(tidy)
sys.exit(1 if untidy else 0)
'''

TEST_COMMAND = "python -m unittest"
FORMAT_COMMAND = "python tools/format.py --check"

_POLICY = f"""\
paths:
  write: [shop/, tests/]
checks:
  test: {TEST_COMMAND}
  format: {FORMAT_COMMAND}
fixers: [python tools/format.py]
"""

_WORKFLOW = f"""\
name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - name: test
        run: {TEST_COMMAND}
  format:
    runs-on: ubuntu-latest
    steps:
      - name: format
        run: {FORMAT_COMMAND}
"""

FILES = {
    ".github/drafthand.yml": _POLICY,
    ".github/workflows/ci.yml": _WORKFLOW,
    "shop/__init__.py": "",
    "shop/prices.py": PRICES,
    "shop/receipt.py": RECEIPT,
    "tests/__init__.py": "",
    "tests/test_prices.py": PRICE_TESTS,
    "tests/test_receipt.py": RECEIPT_TESTS,
    "tools/format.py": _FORMATTER,
}


def ci_log(command: str, changed: Mapping[str, str]) -> str:
    """What the project's CI would print for one of its commands, with these files changed."""
    with tempfile.TemporaryDirectory() as folder:
        for path, text in {**FILES, **changed}.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(text)
        argv = [sys.executable, *command.split()[1:]]
        ran = subprocess.run(argv, cwd=folder, env={}, capture_output=True, text=True)
    output = (ran.stdout + ran.stderr).replace(folder, "/home/runner/shop")
    ending = f"##[error]Process completed with exit code {ran.returncode}."
    return f"##[group]Run {command}\n##[endgroup]\n{output}{ending}\n"
