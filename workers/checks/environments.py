"""Gives an attempt or a proof the environment that each of its trees needs."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from workers.checks.environment import Environment, is_prepared
from workers.checks.plan import AllowedCommand, Plan, infer_plan
from workers.checks.proposals import Adviser, NotAskedError, SetupProblem
from workers.checks.remedies import SetupRemedy
from workers.checks.setup_memory import SetupMemory
from workers.checks.setup_search import CiHistory, RemedyFinder, SetupSearch, is_reported, may_pin
from workers.checks.smoke import (
    SetupObstacle,
    SmokeResult,
    deciding_checks,
    run_smoke_test,
    run_whole,
)
from workers.checks.usual_remedies import add_missing_tools, keep_one_suite
from workers.domain.approvals import Answer, Decision
from workers.domain.errors import UserError
from workers.domain.policy import Policy
from workers.domain.results import CheckResult
from workers.domain.task import Task
from workers.domain.text import storable
from workers.install.cache import digest
from workers.install.checkout import SetupFailed
from workers.install.conda import CondaUnreachable
from workers.sandbox.worker_resources import WorkerResources
from workers.telemetry.tracing import span
from workers.workspace.hidden_values import masking_hidden_values
from workers.workspace.workspace import Workspace

__all__ = ["Environments", "SetupObstacle"]

# Puts set-up to a person, given a key, what would be done, and why it needs a yes.
Ask = Callable[[str, str, str], Answer]
_WITHOUT_CONDA = (
    "conda-forge could not be reached, so the checks ran with the worker's own toolchains and "
    "tools, which are not all those that the repository names."
)


class Environments:
    """`task` tells which failure must not be worked around, and whether the base is a fork's.

    With no `ask`, whoever started the command answers for every manifest.
    """

    def __init__(
        self,
        workspace: Workspace,
        policy: Policy,
        worker: WorkerResources,
        *,
        task: Task | None = None,
        ask: Ask | None = None,
        progress: Callable[[str], None] = lambda note: None,
        adviser: Adviser | None = None,
        history: CiHistory | None = None,
    ) -> None:
        self._workspace = workspace
        self._policy = policy
        # Every command runs through an environment, so none can print a hidden value.
        self._worker = masking_hidden_values(worker, workspace)
        self._task = task
        self._ask = ask
        self._progress = progress
        self._adviser = adviser
        self._history = history
        self._from_fork = bool(task and task.from_fork)
        self._memory = SetupMemory(worker.cache)
        self._lost_conda = False
        # A set-up that failed or was denied is not tried again.
        self._failures: dict[str, SetupObstacle] = {}
        # By plan key.
        self._environments: dict[str, Environment] = {}
        # A proof asks for its tree's plan several times, and a large tree takes long to read.
        self._latest_plan: tuple[str, SetupRemedy, Plan] | None = None
        self._inferred = infer_plan(workspace, policy)
        remembered = self._memory.remedy_for(self._inferred)
        remedy = remembered
        if remedy and is_reported(task, remedy.symptoms):
            remedy = None
        elif remedy and not may_pin(task):
            remedy = remedy.changed(as_of=None)
        # What this run finds holds for others only if nothing particular to it stood in the way.
        self._may_remember = remedy == remembered and not self._from_fork
        # The tests that `start` saw fail, if it had to try some.
        self.failing_in_sample: Sequence[str] = ()
        # The base's.
        self.plan = infer_plan(workspace, policy, remedy=remedy) if remedy else self._inferred

    async def start(self) -> SetupObstacle | None:
        """Set up, and see that tests start. With an obstacle, the model is not worth asking.

        A failure in the repository's own source, or the one that the task reports, is none.
        """
        if self._memory.has(self.plan, "started") and isinstance(await self.base(), Environment):
            return None
        best = await self._search(await self._smoke_test(self.plan))
        obstacle, self.failing_in_sample = best.obstacle, best.failed
        is_the_task = not best.works and is_reported(self._task, best.symptoms)
        if obstacle is None and not is_the_task:
            self._memory.mark(self.plan, "started")
            if best.has_many_failures and not any(r.command.timed_out for r in best.results):
                self._mark_searched()
        if obstacle is None or is_the_task or best.lies_in_source:
            return None
        reason = " ".join([obstacle.reason, *self._departures])
        return self.redacted(replace(obstacle, reason=reason))

    async def reconsider(self, results: Sequence[CheckResult]) -> bool:
        """Take whole checks' results on the base. True if the environments were replaced."""
        plan, deciding = self.plan, deciding_checks(self.plan.checks)
        whole = SmokeResult(plan, tuple(each for each in results if each.check in deciding))
        if not whole.results:
            # A linter's old findings say nothing of the set-up.
            return False
        # A smoke test that runs out of time passes, though its tests may wait for what never comes.
        is_belied = (
            whole.obstacle and self._memory.has(plan, "started") and not whole.lies_in_source
        )
        are_few = not (is_belied or whole.has_many_failures)
        if (are_few and not whole.missing_tools) or self._memory.has(plan, self._searched):
            return False
        if is_reported(self._task, whole.symptoms):
            return False
        suspects = {each.files.get(test, test) for each in results for test in each.failures}
        sample = await self._smoke_test(plan, suspects)
        if sample.works and len(whole.failed) > whole.passed and not are_few:
            # They fail only after other tests, as under a plugin that another job installs.
            await self._search(whole, None, only=keep_one_suite)
        else:
            await self._search(sample, suspects, only=add_missing_tools if are_few else None)
        self._mark_searched()
        return self.plan is not plan

    @property
    def risks(self) -> tuple[str, ...]:
        """How set-up departs from the repository's own, for the handoff."""
        return (*self.plan.remedy.notes, *self._departures, *[_WITHOUT_CONDA] * self._lost_conda)

    def risks_of(self, tree: str) -> tuple[str, ...]:
        manifests = ", ".join(self.changed_manifests(tree))
        changed = [f"The patch changes dependencies, in {manifests}."] if manifests else []
        return (*changed, *self.risks)

    async def base(self) -> Environment | SetupObstacle:
        return await self._set_up(self.plan)

    async def for_tree(self, tree: str) -> Environment | SetupObstacle:
        """The base's own environment, unless the tree's manifests ask for another."""
        plan = self.plan_for(tree)
        return await self._set_up(self.plan if plan.key == self.plan.key else plan)

    def ask_early(self, tree: str) -> None:
        """Put the tree's manifests to a person before time is spent. A no is met again later."""
        if self._ask and (plan := self.plan_for(tree)).key != self.plan.key:
            self._ask_first(plan)

    def plan_for(self, tree: str) -> Plan:
        if tree == self._workspace.base_tree:
            return self.plan
        if not self._latest_plan or self._latest_plan[:2] != (tree, self.plan.remedy):
            plan = infer_plan(self._workspace, self._policy, tree, self.plan.remedy)
            self._latest_plan = tree, self.plan.remedy, plan
        return self._latest_plan[2]

    def changed_manifests(self, tree: str) -> list[str]:
        """The manifests through which the tree changes what set-up installs."""
        plan, workspace = self.plan_for(tree), self._workspace
        if plan.key == self.plan.key:
            return []
        changed = {change.path for change in workspace.mirror.changes(workspace.base_tree, tree)}
        return sorted(changed & (plan.manifests | self.plan.manifests))

    def read_dependency(self, path: str) -> bytes | None:
        """An installed package's file, from the newest environment that has it."""
        return next(filter(None, (each.read_dependency(path) for each in self._installed())), None)

    @property
    def scratch_commands(self) -> tuple[AllowedCommand, ...]:
        return next((environment.scratch_commands for environment in self._installed()), ())

    def redacted(self, obstacle: SetupObstacle) -> SetupObstacle:
        redactor = self._worker.redactor
        reason, log = redactor.redact(storable(obstacle.reason)), redactor.redact_log(obstacle.log)
        return replace(obstacle, reason=reason, log=log)

    @property
    def _departures(self) -> list[str]:
        return list(dict.fromkeys(line for each in self._installed() for line in each.departures))

    @property
    def _searched(self) -> str:
        """The mark of a plan that no stage of the search that this run may use could better."""
        return "advised" if self._adviser else "experimented"

    def _mark_searched(self) -> None:
        if may_pin(self._task) and not self._from_fork and not self._lost_conda:
            self._memory.mark(self.plan, self._searched)

    def _installed(self) -> list[Environment]:
        return list(reversed(self._environments.values()))

    async def _search(
        self,
        first: SmokeResult,
        suspects: Collection[str] | None = (),
        *,
        only: RemedyFinder | None = None,
    ) -> SmokeResult:
        """Search for a set-up that works, and take up the one that got furthest."""
        try_out = partial(self._try_out, suspects=suspects)
        adviser = self._advise if self._adviser else None
        search = SetupSearch(
            self._policy, self._task, try_out, self._list_tests, adviser, self._history
        )
        best = await search.run(first, only=only)
        if best is not first:
            symptoms = (*first.plan.remedy.symptoms, *(() if first.works else first.symptoms))
            remedy = best.plan.remedy.changed(
                symptoms=tuple(map(self._worker.redactor.redact, symptoms))
            )
            self.plan = infer_plan(self._workspace, self._policy, remedy=remedy)
            if self._may_remember and not best.obstacle:
                self._memory.keep_remedy(self._inferred, remedy)
        kept = self._environments.get(self.plan.key)
        self._environments = {self.plan.key: kept} if kept else {}
        return best

    async def _advise(self, problem: SetupProblem) -> None:
        try:
            if self._adviser:
                await self._adviser(problem)
        except NotAskedError:
            self._adviser = None

    async def _try_out(self, remedy: SetupRemedy, suspects: Collection[str] | None) -> SmokeResult:
        """Only a remedy's failure is remembered, so that a mended worker is noticed."""
        plan = infer_plan(self._workspace, self._policy, remedy=remedy)
        sampled = None if suspects is None else sorted(suspects)
        runs = plan.checks, remedy.model_dump(), sampled, self._workspace.base_tree
        key = digest(self._failure_key(plan), runs)
        if failed := self._memory.recent_failure(key, plan):
            return failed
        tried = await self._smoke_test(plan, suspects)
        is_chance = tried.is_outage or any(result.command.timed_out for result in tried.results)
        if tried.obstacle and not is_chance and not self._from_fork:
            self._memory.keep_failure(key, tried)
        return tried

    def _failure_key(self, plan: Plan) -> str:
        """Beside the installs, all that can make a set-up fail."""
        worker = self._worker
        return digest(plan.key, plan.services, plan.env, worker.setup_hosts, worker.conda_channel)

    async def _smoke_test(self, plan: Plan, suspects: Collection[str] | None = ()) -> SmokeResult:
        """With None for `suspects`, the tests are run whole."""
        environment = await self._set_up(plan)
        if isinstance(environment, SetupObstacle):
            return SmokeResult(plan, setup_failure=environment)
        self._progress("Trying whether the tests start")
        if suspects is None:
            return await run_whole(environment)
        return await run_smoke_test(environment, suspects)

    async def _list_tests(self, plan: Plan) -> list[CheckResult]:
        environment = await self._set_up(plan)
        if isinstance(environment, SetupObstacle):
            return []
        tree, checks = self._workspace.base_tree, deciding_checks(plan.checks)
        return [await environment.run_check(check, tree, listing=True) for check in checks]

    async def _set_up(self, plan: Plan) -> Environment | SetupObstacle:
        """Plans with one key share their installs, and may still differ in what they run."""
        known = self._failures.get(self._failure_key(plan)) or self._environments.get(plan.key)
        is_of_base = plan.reader.files.tree == self._workspace.base_tree
        if known and (isinstance(known, SetupObstacle) or known.plan is plan or not is_of_base):
            return known
        made = self._ask_first(plan) or await self._install(plan)
        if isinstance(made, SetupObstacle):
            self._failures[self._failure_key(plan)] = made = self.redacted(made)
        else:
            self._environments[plan.key] = made
        return made

    async def _install(self, plan: Plan) -> Environment | SetupObstacle:
        self._progress("Setting up the environment")
        try:
            with span("setup", {}):
                return await self._install_with_what_can_be_had(plan)
        except SetupFailed as failure:
            return SetupObstacle(failure.reason, failure.log, failure.is_outage)
        except UserError as error:
            return SetupObstacle(str(error))

    async def _install_with_what_can_be_had(self, plan: Plan) -> Environment:
        try:
            return await self._environment(plan, self._worker).ensure_installed()
        except CondaUnreachable:
            worker = replace(self._worker, conda_channel=None)
            with suppress(UserError):
                environment = await self._environment(plan, worker).ensure_installed()
                self._worker, self._lost_conda, self._may_remember = worker, True, False
                return environment
            raise

    def _environment(self, plan: Plan, worker: WorkerResources) -> Environment:
        """An install can run files that are no part of its key, so a fork's is never shared."""
        if self._from_fork and not is_prepared(plan, worker):
            worker = worker.apart()
        return Environment(plan, worker, self._policy.limits.check_seconds)

    def _where_fork_left(self) -> str:
        """The base is a fork's own commit, so what it changes shows against the default branch."""
        workspace, tip = self._workspace, self._task and self._task.conventions_commit
        commit = workspace.mirror.merge_base(workspace.base, tip) if tip else None
        return workspace.mirror.tree_of(commit or workspace.base)

    def _ask_first(self, plan: Plan) -> SetupObstacle | None:
        """Set-up runs with the network, so manifests that no maintainer wrote need a yes."""
        workspace, tree = self._workspace, plan.reader.files.tree
        changed = tree != workspace.base_tree
        is_trusted = not changed and not self._from_fork
        if not self._ask or is_trusted or not plan.setup or is_prepared(plan, self._worker):
            return None
        whose = "manifests that the patch changes" if changed else "a fork's manifests"
        manifests = [path for path in plan.manifests if workspace.rules.readable(path)]
        known = self._where_fork_left() if self._from_fork else workspace.base_tree
        only_manifests = workspace.mirror.overlay(known, tree, manifests)
        diff = workspace.mirror.diff(known, only_manifests)
        reason = f"Set-up would install from {whose}, with access to the package registries."
        if self._from_fork:
            reason += " Even where they are unchanged, their scripts can run the fork's code."
        changes = workspace.mirror.changes(only_manifests, tree)
        if hidden := sorted(plan.manifests & {change.path for change in changes}):
            reason += f" Also changed, and hidden here: {', '.join(hidden)}. Read that on GitHub."
        answer = self._ask(plan.key, "\n".join([*plan.setup, diff]).strip(), reason)
        if answer.decision is Decision.ALLOWED:
            return None
        said = f" ({answer.message})" if answer.message else ""
        return SetupObstacle(
            f"Set-up from {whose} was denied{said}, so the checks cannot run. "
            "Ask again and allow it to have them run."
        )
