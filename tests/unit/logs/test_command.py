import json

import typer
from typer.testing import CliRunner

from bot.cli.logs import logs
from tests.support.logs import SAMPLES, read, sample


def run(*arguments, stdin=None):
    app = typer.Typer()
    app.command()(logs)
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin)


def test_json_has_a_line_for_each_file_in_order():
    result = run(SAMPLES / "go.txt", "-", "--json", stdin=sample("cargo"))
    first, second = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 0
    assert first["locations"] == [{"path": "cart_test.go", "line": 4}]
    assert second["tests"] == ["sum"]
    assert second["fingerprint"] == read(sample("cargo")).fingerprint


def test_a_file_that_cannot_be_read_does_not_stop_the_others(tmp_path):
    result = run(tmp_path / "absent.log", tmp_path, SAMPLES / "cargo.txt", "--json")
    absent, folder, found = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 2
    assert "absent.log: No such file" in absent["error"]
    assert "Is a directory" in folder["error"]
    assert found["tests"] == ["sum"]


def test_the_readable_form_ends_with_the_findings():
    rows = run(SAMPLES / "go.txt").stdout.strip().splitlines()
    assert rows[-3:] == [
        "Failing tests   TestSum",
        "                TestSum/empty_cart",
        "Files           cart_test.go:4",
    ]
