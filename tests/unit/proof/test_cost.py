"""What keeps a proof short: runs that begin early, and short runs in the place of long ones."""

import asyncio
import threading
from dataclasses import replace

import pytest

from bot.demo.model.server import ScriptedModel
from bot.demo.model.steps import after, edit, finish
from tests.support.attempts import AttemptThread
from tests.support.proofs import FIXED, GREEN, RED, UNITTEST, Case, method, prove, suite
from tests.support.workers import make_worker
from workers.checks.environment import Environment
from workers.domain.results import Status
from workers.domain.verdict import verdict_of
from workers.proof.head_start import in_background


def test_the_base_is_listed_while_the_model_thinks(tmp_path, monkeypatch):
    run_check, listings, listed = Environment.run_check, [], threading.Event()

    async def recording(self, check, tree, only=(), **options):
        result = await run_check(self, check, tree, only, **options)
        # The smoke test's runs come without that option.
        if "last" in options and options["listing"]:
            listings.append(len(thread.result_texts))
            listed.set()
        return result

    monkeypatch.setattr(Environment, "run_check", recording)
    with ScriptedModel() as model:
        for name, value in model.environment().items():
            monkeypatch.setenv(name, value)
        thread = AttemptThread(tmp_path, model, RED.files, UNITTEST)
        thread.model_name = model.environment()["DRAFTHAND_MODEL"]
        attempt = thread.run(after(listed, [edit("calc.py", "a - b", "a + b"), finish("Adds.")]))
    assert (verdict_of(attempt), listings) == ("proven", [0]), attempt


SKIPS = {"test_zoo.py": suite(method("test_far", "self.skipTest('No database.')"))}


@pytest.mark.parametrize(
    ("files", "changes", "short_seconds"),
    [({}, RED.files, 600), (SKIPS | RED.files, {}, 0)],
    ids=["the base's judge", "the base, in a first job"],
)
def test_a_second_whole_run_goes_beside_the_first(
    tmp_path, monkeypatch, files, changes, short_seconds
):
    monkeypatch.setattr("workers.proof.head_start._SHORT_SUITE_SECONDS", short_seconds)
    run_check, whole, both_began = Environment.run_check, [], asyncio.Event()

    async def waiting_for_both(self, check, tree, only=(), **options):
        if not only and not options["listing"]:
            whole.append(tree)
            if len(whole) == 2:
                both_began.set()
            await asyncio.wait_for(both_began.wait(), 60)
        return await run_check(self, check, tree, only, **options)

    monkeypatch.setattr(Environment, "run_check", waiting_for_both)
    case = Case(tmp_path, GREEN.having(files), make_worker(tmp_path, cache=tmp_path / "cache"))
    proved = case.prove(changes | {"calc.py": FIXED})
    assert (proved.verdict, len(whole)) == ("proven", 2)


def known_case(tmp_path):
    """A project whose suite has been timed."""
    case = Case(tmp_path, GREEN, make_worker(tmp_path, cache=tmp_path / "cache"))
    case.prove({})
    return case


def test_a_short_suite_runs_whole_on_the_base_too_and_all_three_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr("workers.proof.final_run._LONGEST_CROWDED_SECONDS", 600)
    case, run_check, all_began = known_case(tmp_path), Environment.run_check, asyncio.Barrier(3)

    async def waiting_for_all(self, check, tree, only=(), **options):
        if not only and not options["listing"]:
            await asyncio.wait_for(all_began.wait(), 60)
        return await run_check(self, check, tree, only, **options)

    monkeypatch.setattr(Environment, "run_check", waiting_for_all)
    proved = case.prove(RED.files | {"calc.py": FIXED})
    assert (proved.verdict, proved.check.before.partial) == ("proven", False)


@pytest.mark.parametrize("ends", [True, False], ids=["ended", "still running"])
def test_a_whole_run_of_the_base_counts_if_it_ends_while_the_model_works(
    tmp_path, monkeypatch, ends
):
    case, run_check, reached = known_case(tmp_path), Environment.run_check, asyncio.Event()

    async def held_up(self, check, tree, only=(), **options):
        result = await run_check(self, check, tree, only, **options)
        if tree == case.workspace.base_tree and not only and not options["listing"]:
            reached.set()
            await asyncio.sleep(0 if ends else 600)
        return result

    async def work():
        prover = case.prover()
        async with in_background(prover.study_base()):
            await asyncio.wait_for(reached.wait(), 60)
            case.apply(RED.files | {"calc.py": FIXED})
            return await asyncio.wait_for(prover.prove(None, ""), 60)

    monkeypatch.setattr(Environment, "run_check", held_up)
    (found,) = asyncio.run(work()).comparisons
    assert (len(found.fixed), found.before.partial) == (1, not ends)


@pytest.mark.usefixtures("one_whole_run")
def test_a_long_suite_is_not_run_again_for_a_test_that_soon_varies_alone(tmp_path, monkeypatch):
    run_check, whole, alone, test = Environment.run_check, [], [], "test_zoo.Calc.test_far"

    async def failing_now_and_then(self, check, tree, only=(), **options):
        result = await run_check(self, check, tree, only, **options)
        if options["listing"] or test not in result.tests:
            return result
        if not only:
            whole.append(tree)
            result = replace(result, command=replace(result.command, seconds=600))
        elif tree in whole:
            alone.append(tree)
        if only and (tree not in whole or len(alone) != 5):
            return result
        command = replace(result.command, exit_code=1)
        return replace(result, command=command, tests=result.tests | {test: Status.FAILED})

    monkeypatch.setattr(Environment, "run_check", failing_now_and_then)
    project = GREEN.having({"test_zoo.py": suite(method("test_far", "pass"))})
    proved = prove(tmp_path, project, RED.files | {"calc.py": FIXED})
    assert (proved.verdict, proved.check.flaky, len(whole)) == ("proven", (test,), 1)
