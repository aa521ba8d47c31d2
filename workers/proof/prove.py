"""Proves or refutes a patch by running the repository's checks."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workers.checks.environment import Environment
from workers.checks.environments import Environments, SetupObstacle
from workers.checks.per_file import heeds_which_modules_exist, on_changed_files
from workers.checks.plan import Plan
from workers.checks.roles import Role
from workers.domain.policy import Policy
from workers.domain.proof import Comparison, Proof
from workers.domain.results import Check, CheckKind, CheckResult
from workers.domain.task import Failure
from workers.install.files import Files
from workers.proof.durations import Durations
from workers.proof.edits import read_edits
from workers.proof.experiment import Experiment
from workers.proof.head_start import before_any_patch
from workers.proof.hunks import find_unneeded
from workers.proof.judge import SILENCES
from workers.proof.named_tests import names_in
from workers.proof.newer_syntax import standing_syntax_errors
from workers.proof.old_failures import OldFailures
from workers.proof.patch import Patch
from workers.proof.runs import CheckPair, CheckRunner, RunSpec
from workers.proof.starting_failure import recheck_failure
from workers.sandbox.worker_resources import WorkerResources
from workers.workspace.hidden_values import masking_hidden_values
from workers.workspace.workspace import Workspace

_NO_CHECKS = "no test or lint command was found; name one under `checks` in .github/drafthand.yml"
# Undoing the hunks gets a share of the checks' time, and never less than these seconds.
_HUNKS_SHARE, _HUNKS_SECONDS = 0.1, 4


async def prove(
    workspace: Workspace,
    policy: Policy,
    worker: WorkerResources,
    environments: Environments | None = None,
    *,
    failure: Failure | None = None,
    task_text: str = "",
    is_final: bool = False,
) -> Proof:
    """The proof for the workspace's tree against its base.

    `failure` is the failing check that the patch is to mend. Without one, the tests that
    `task_text` names must pass. A patch that `is_final` goes back to no model if it breaks
    something, so the proof goes on to see what it mends.
    """
    worker = masking_hidden_values(worker, workspace)
    environments = environments or Environments(workspace, policy, worker)
    prover = Prover(workspace, policy, worker, environments, is_final=is_final)
    proof = await prover.prove(failure, task_text)
    return replace(worker.redactor.redact_record(proof), tree=proof.tree)


class Prover:
    """For whoever has several questions about one base, so that no run is made twice."""

    def __init__(
        self,
        workspace: Workspace,
        policy: Policy,
        worker: WorkerResources,
        environments: Environments,
        *,
        is_final: bool = False,
    ) -> None:
        self._is_final = is_final
        self._workspace = workspace
        self._worker = worker
        self._environments = environments
        self._runner = CheckRunner(worker, workspace.mirror, policy.limits.check_seconds)
        self._durations = Durations(worker.cache)
        self._known = OldFailures(worker.cache)
        self._experiments: dict[tuple[str, CheckPair], Experiment] = {}
        self._has_patch = asyncio.Event()

    async def recheck(self, failure: Failure, tree: str) -> tuple[CheckResult, ...] | None:
        """The tree's results that show this failure, twice over; None if it cannot be tried."""
        if isinstance(environment := await self._environments.for_tree(tree), SetupObstacle):
            return None
        showing = await recheck_failure(self._runner, environment, tree, failure)
        return tuple(result for result, _ in showing)

    async def study_base(self) -> None:
        """Makes the runs that do not depend on the patch, for while there is none yet."""
        if not isinstance(base := await self._environments.base(), SetupObstacle):
            tree = self._workspace.base_tree
            await before_any_patch(self._runner, self._durations, base, tree, self._has_patch)

    async def try_early(self, failure: Failure | None, task_text: str) -> Proof:
        """The new and related tests, and the linters of single files. It holds only failures."""
        if isinstance(prepared := await self._prepare(failure, task_text), SetupObstacle):
            return self.unproved(prepared.reason)
        patch, pairs = prepared

        async def try_check(pair: CheckPair) -> Comparison | None:
            if pair.final.check.kind is CheckKind.TEST:
                return await self._experiment(patch, pair).try_early()
            if self._on_changed_files(patch, pair) is None:
                return None
            experiment = await self._run(patch, pair)
            await experiment.conclude()
            return experiment.comparison

        found = filter(None, await asyncio.gather(*map(try_check, pairs)))
        failing = (it for it in found if it.broken or it.still_failing)
        return Proof(patch.tree, tuple(map(self._redacted, failing)))

    async def prove(self, failure: Failure | None, task_text: str) -> Proof:
        if isinstance(prepared := await self._prepare(failure, task_text), SetupObstacle):
            return self.unproved(prepared.reason)
        patch, pairs = prepared
        experiments = await asyncio.gather(*(self._run(patch, pair) for pair in pairs))
        old_failures = [result for it in experiments if (result := it.old_failures)]
        if old_failures and await self._environments.reconsider(old_failures):
            return await self.prove(failure, task_text)
        found = [it.comparison for it in experiments if it.comparison]
        if not failure and not any(it.broken or it.fixed or it.updated for it in found):
            await asyncio.gather(*(it.search_for_fix() for it in experiments))
        await asyncio.gather(*(it.conclude() for it in experiments))
        proof = self._assemble(patch, pairs, experiments)
        fails_here = any(comparison.started_run for comparison in proof.comparisons)
        errors = await standing_syntax_errors(self._runner, patch, [it.final for it in pairs])
        proof = replace(proof, fails_here=fails_here if failure else None, syntax_errors=errors)
        return await self._with_unneeded_changes(proof, experiments)

    def unproved(self, reason: str) -> Proof:
        return Proof(
            self._workspace.tree,
            skipped_checks=self._environments.plan.skipped,
            unavailable=reason,
            sandboxed=self._worker.sandbox.name != "none",
        )

    async def _prepare(
        self, failure: Failure | None, task_text: str
    ) -> tuple[Patch, list[CheckPair]] | SetupObstacle:
        self._has_patch.set()
        workspace, environments = self._workspace, self._environments
        if isinstance(base := await environments.base(), SetupObstacle):
            return base
        if isinstance(final := await environments.for_tree(workspace.tree), SetupObstacle):
            return final
        named = failure.tests if failure else names_in(task_text)
        patch = Patch(
            workspace,
            workspace.tree,
            named,
            has_failure=failure is not None,
            is_final=self._is_final,
        )
        targets: dict[Check, tuple[str, ...]] = {}
        if failure:
            showing = await recheck_failure(self._runner, base, workspace.base_tree, failure)
            targets = {result.check: tuple(tests) for result, tests in showing}
        pairs = self._pair_checks(patch, base, final)
        return patch, [CheckPair(old, new, targets.get(old.check, ())) for old, new in pairs]

    def _plan_for(self, patch: Patch) -> Plan:
        """A patch may change the commands themselves, as with a package script."""
        plan = self._environments.plan
        unaffected = all(edit.role in (Role.SOURCE, Role.TEST, Role.DOCS) for edit in patch.edits)
        has_tests = any(check.kind is CheckKind.TEST for check in plan.checks)
        return plan if unaffected and has_tests else self._environments.plan_for(patch.tree)

    def _pair_checks(
        self, patch: Patch, base: Environment, final: Environment
    ) -> Iterator[tuple[RunSpec, RunSpec]]:
        """A check that the patch drops still runs, and one that it adds also runs on the base."""
        base_tree = self._workspace.base_tree
        final_checks = {(check.name, check.folder): check for check in self._plan_for(patch).checks}
        for check in base.plan.checks:
            same = final_checks.pop((check.name, check.folder), check)
            yield RunSpec(base, check, base_tree), RunSpec(final, same, patch.tree)
        for check in final_checks.values():
            yield RunSpec(final, check, base_tree), RunSpec(final, check, patch.tree)

    def _experiment(self, patch: Patch, pair: CheckPair) -> Experiment:
        new = Experiment(self._runner, self._durations, self._known, patch, pair)
        return self._experiments.setdefault((patch.tree, pair), new)

    async def _run(self, patch: Patch, pair: CheckPair) -> Experiment:
        if narrow := self._on_changed_files(patch, pair):
            # If it fails, the whole check has the last word.
            await (experiment := self._experiment(patch, narrow)).run(confirm_failures=False)
            found, split = experiment.comparison, experiment.split
            is_local = split and all(change.action == SILENCES for change in split.changes)
            if found and is_local and not (found.broken or found.inconclusive or found.overruled):
                return experiment
        await (experiment := self._experiment(patch, pair)).run()
        return experiment

    def _on_changed_files(self, patch: Patch, pair: CheckPair) -> CheckPair | None:
        if pair.targets or patch.tests.retools:
            return None
        added_or_deleted = (it for it in patch.edits if None in (it.before, it.after))
        modules = (it.role is Role.SOURCE and it.path.endswith(".py") for it in added_or_deleted)
        if any(modules) and heeds_which_modules_exist(pair.final.check):
            return None
        base, final = (
            on_changed_files(Files(self._workspace, run.tree), run.check, patch.paths)
            for run in (pair.base, pair.final)
        )
        if final is None:
            return None
        return CheckPair(
            replace(pair.base, check=base or pair.base.check), replace(pair.final, check=final)
        )

    def _assemble(
        self, patch: Patch, pairs: Sequence[CheckPair], experiments: Sequence[Experiment]
    ) -> Proof:
        plans = (self._environments.plan, self._plan_for(patch))
        skipped = {line: line in plan.skipped_tests for plan in plans for line in plan.skipped}
        for experiment in experiments:
            if reason := experiment.shortfall:
                skipped[f"{experiment.check.name}: {reason}"] = experiment.runs_tests
        commands = {check.command for check in plans[1].checks}
        splits = [it.split for it in experiments if it.split]
        tests = [it for it in experiments if it.check.kind is CheckKind.TEST]
        # Nothing is verified without the tests, or without any check where there are none.
        reasons = [it.unavailable for it in tests or experiments]
        return Proof(
            tree=patch.tree,
            comparisons=tuple(
                replace(self._redacted(found), dropped=pair.final.check.command not in commands)
                for pair, experiment in zip(pairs, experiments, strict=True)
                if (found := experiment.comparison)
            ),
            skipped_checks=tuple(skipped),
            skipped_without_tests=tuple(line for line, is_test in skipped.items() if not is_test),
            unavailable=next(iter(reasons), _NO_CHECKS) if all(reasons) else None,
            sandboxed=self._worker.sandbox.name != "none",
            judge_changes=tuple(dict.fromkeys(it for split in splits for it in split.changes)),
            source_changed=any(split.source_changed for split in splits),
            is_of_base=patch.tree == self._workspace.base_tree,
        )

    async def _with_unneeded_changes(
        self, proof: Proof, experiments: Sequence[Experiment]
    ) -> Proof:
        proving = {it: tests for it in experiments if (tests := it.proving_tests())}
        split = next((it.split for it in proving), None)
        if split is None or any(it.broken or it.still_failing for it in proof.comparisons):
            return proof
        mirror = self._workspace.mirror
        edits = read_edits(mirror, split.without_fix, proof.tree)
        seconds = max(_HUNKS_SECONDS, _HUNKS_SHARE * sum(it.seconds for it in experiments))
        unneeded, untried = await find_unneeded(
            self._runner, mirror, edits, list(proving.values()), seconds
        )
        return replace(proof, unneeded_changes=unneeded, untried_changes=untried)

    def _redacted(self, comparison: Comparison) -> Comparison:
        return replace(comparison, report=self._worker.redactor.redact_log(comparison.report))
