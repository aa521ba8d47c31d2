import base64
import random
import textwrap

import pytest

from tests.support.logs import progress, read
from workers.domain.redaction import Redactor

TOKEN = "ghp_" + "aB3" * 12
KEY_LINES = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(2420)).decode(), 64)
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
CAUSE = "KeyError: 'net'"


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("{}", TOKEN),
        ("https://deploy:{}@example.com/shop.git", "opensesame"),
        ("Authorization: Bearer {}", "opensesameplease"),
        ("DB_PASSWORD={}", "opensesame"),
        ("login --password {}", "opensesame"),
        ('"api_key": "{}"', "opensesame42"),
        ("{}", "the-operators-own"),
    ],
)
def test_secrets_reach_no_field(form, secret):
    text = form.format(secret)
    log = f"FAILED a.py::test_login[{text} ] - ValueError: {text}\nWould reformat: {text} a.py"
    report = read(log, secrets=["the-operators-own"])
    assert "[redacted]" in report.tests[0]
    assert secret not in repr(report)


def test_colours_do_not_hide_a_secret():
    assert read(f"{TOKEN[:9]}\x1b[1m{TOKEN[9:]}").excerpt == "[redacted]"


@pytest.mark.parametrize(
    "lines",
    [[BEGIN, *KEY_LINES, END], [BEGIN, *KEY_LINES], [*KEY_LINES[9:], END], KEY_LINES[9:20]],
    ids=["whole", "no end", "no start", "neither"],
)
@pytest.mark.parametrize("separator", ["\n", "\\n", "\n#7 0.25 "])
def test_any_part_of_a_key_is_masked_and_what_follows_is_kept(lines, separator):
    text = Redactor().redact_log(f"{separator.join(lines)}\n{CAUSE}")
    assert not [line for line in KEY_LINES if line in text]
    assert text.endswith(f"\n{CAUSE}")


def test_keys_cut_by_the_edges_of_the_excerpt_are_masked():
    key = "\n".join([BEGIN, *KEY_LINES, END])
    excerpt = read(f"{progress(50)}{key}\n{CAUSE}\n{key}\n{progress(7000)}").excerpt
    assert CAUSE in excerpt
    assert not [line for line in KEY_LINES if line[:12] in excerpt]


def test_tokens_cut_inside_a_giant_line_are_masked():
    tokens = f"{TOKEN} " * 200
    excerpt = read(f"{tokens}{CAUSE} {tokens}\n{progress(6100)}").excerpt
    assert CAUSE in excerpt
    assert "aB3" not in excerpt


@pytest.mark.parametrize(
    "text",
    ["sha256 " + "3fa9" * 16, "GITHUB_TOKEN: ***", "TOKEN=$DEPLOY_TOKEN", "Unexpected token: name"],
)
def test_ordinary_log_text_is_left_alone(text):
    assert Redactor().redact_log(text) == text
