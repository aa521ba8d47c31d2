import json
import subprocess
from typing import get_args

import pytest
from sqlalchemy import insert

from bot.cli.runs import Result
from bot.demo.model.steps import call, edit, finish
from bot.demo.process import command_line
from tests.support.repos import commit, git
from workers.domain.task import Task, TaskKind
from workers.domain.threads import ThreadKind
from workers.settings import load_settings
from workers.store.database import open_database
from workers.store.records import AuditRow
from workers.store.run_list import RESULTS
from workers.store.runs import create_run
from workers.store.threads import ensure_repository, ensure_thread

DAY = 86_400


@pytest.fixture
def database():
    return open_database(load_settings().database)


@pytest.fixture
def long_audit(database):
    """2,500 entries, a day apart from 1970-01-01, of two repositories by turns."""
    rows = [
        {"at": n * DAY, "repository": f"acme/shop-{n % 2}", "actor": f"Maintainer-{n % 5}"}
        | {"tenant": 1, "action": "comment.create" if n % 10 else "pull.open"}
        | {"target": f"#{n}\nsecond line", "outcome": "done"}
        for n in range(2500)
    ]
    with database.write() as session:
        session.execute(insert(AuditRow), rows)


def test_one_run_is_shown_in_full_and_its_patch_byte_for_byte(drafthand, fix, model, repo):
    commit(repo, {"notes/résumé.txt": b"first\r\nsecond"})
    read = call("read_file", path="shop/prices.py")
    model.will(read, edit("notes/résumé.txt", "first", "größer"), finish("Clear\x1b[2J the screen"))
    run_id = fix("--json").json["run_id"]

    text = drafthand("show", run_id.upper()).out

    for part in ("== Task", "call read_file", "+größer", "== Handoff", "3 requests", "patch.apply"):
        assert part in text
    assert "\x1b" not in text
    turns = drafthand("show", run_id, "--json").json["turns"]
    assert [turn[-1]["name"] for turn in turns] == ["read_file", "apply_patch", "finish"]
    git(repo, "apply", stdin=drafthand("show", run_id, "--patch").out.encode())
    assert (repo / "notes/résumé.txt").read_bytes() == "größer\r\nsecond".encode()
    assert drafthand("runs", "--repo", repo).out.startswith(run_id)
    entries = map(json.loads, drafthand("audit", "--run", run_id[:5], "--json").out.splitlines())
    assert [entry["action"] for entry in entries] == ["patch.apply"]


def test_runs_are_filtered_and_listed_past_one_page(drafthand, database):
    with database.write() as session:
        for number in range(120):
            repository = ensure_repository(session, 1 + number % 2, 1, f"acme/shop-{number % 2}")
            thread = ensure_thread(session, repository.id, ThreadKind.ISSUE, str(number), number)
            create_run(session, thread, Task(TaskKind.FIX, f"Bug {number}"), "maintainer", number)

    def titles(*options):
        return [run["title"] for run in drafthand("runs", "--json", *options).json["runs"]]

    assert titles("--limit", 3) == ["Bug 119", "Bug 118", "Bug 117"]
    assert titles("--repo", "ACME/shop-0", "--limit", 99) == [
        f"Bug {n}" for n in range(118, -1, -2)
    ]
    assert titles("--search", "bug 77", "--result", "Running") == ["Bug 77"]
    assert titles("--result", "proven") == []
    assert drafthand("status", "--json").json["runs"]["queued"] == 120
    ambiguous = [drafthand("show", digit) for digit in "0123456789abcdef"]
    assert any("Several runs begin with" in ended.err for ended in ambiguous)
    assert drafthand("show", "%", "--json").json["error"].startswith("No run's id begins with")
    assert set(get_args(Result)) == set(RESULTS)


def test_the_audit_log_is_filtered_and_exported_whole(drafthand, long_audit):
    def targets(*options):
        lines = drafthand("audit", "--json", *options).out.splitlines()
        return [int(json.loads(line)["target"][1:].split()[0]) for line in lines]

    assert targets() == list(range(2500))
    assert targets("--action", "pull", "--since", "1976-10-01") == [2470, 2480, 2490]
    assert targets("--repo", "acme/shop-1", "--actor", "maintainer-0")[:2] == [5, 15]
    assert drafthand("audit", "--since", "1976-11-04").out.count("\n") == 1
    assert drafthand("audit", "--since", "yesterday").code == 2


def test_a_closed_pipe_ends_the_export_quietly(long_audit):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command_line("audit", "--json"), **pipes) as process:
        assert json.loads(process.stdout.readline())["at"] == "1970-01-01T00:00:00Z"
        process.stdout.close()
        assert process.stderr.read() == b""
