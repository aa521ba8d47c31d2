"""Results test by test, and the formats that any runner may write: JUnit XML and TAP."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from xml.etree import ElementTree

from workers.domain.results import Status

_LONGEST_FAILURE_CHARACTERS = 4000
_SEVERITY = (Status.SKIPPED, Status.PASSED, Status.UNLOADABLE, Status.FAILED)
_TAP_PLAN = re.compile(r"^1\.\.\d+", re.MULTILINE)
_TAP_POINT = re.compile(r"( *)(not )?ok\b *(\d*) *-? *(.*)")
_TAP_SUBTEST = re.compile(r"( *)# Subtest: *(.*)")
_TAP_DIRECTIVE = re.compile(r"(?<!\\)# *(skip|todo|time=)", re.IGNORECASE)


@dataclass
class RunnerReport:
    tests: dict[str, Status] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    # Why the runner could not start.
    unavailable: str | None = None
    # What to show in place of the command's output, where that was written for machines.
    output: str | None = None
    # Whether the command can be kept to some of its tests. The rest are as in CheckResult.
    can_select: bool = False
    cut_short: bool = False
    interrupted: list[str] = field(default_factory=list)
    kept_order: bool = False
    skipped_themselves: set[str] = field(default_factory=set)
    skips: Counter[str] = field(default_factory=Counter)
    unmarked: set[str] = field(default_factory=set)
    # The files that it left outside the checkout.
    written: set[str] = field(default_factory=set)
    is_serial: bool = False
    # Whether it has a runner that can name its tests without running them.
    can_list: bool = True
    seconds_by_file: dict[str, float] = field(default_factory=dict)

    def add_seconds(self, file: str | None, seconds: object) -> None:
        if file and isinstance(seconds, int | float) and seconds > 0:
            self.seconds_by_file[file] = self.seconds_by_file.get(file, 0) + seconds

    def add(self, test: str, status: Status, file: str | None = None, failure: str = "") -> None:
        """Record an outcome. Of several for one id, the worst stands."""
        self.tests[test] = max(status, self.tests.get(test, status), key=_SEVERITY.index)
        if file:
            self.files[test] = file
        if failure and status in (Status.FAILED, Status.UNLOADABLE):
            # Each subtest that fails has a report of its own.
            earlier = self.failures.get(test, "")
            if failure not in earlier:
                self.failures[test] = _shortened(f"{earlier}\n{failure}" if earlier else failure)


def _shortened(text: str) -> str:
    if len(text) > _LONGEST_FAILURE_CHARACTERS:
        quarter = _LONGEST_FAILURE_CHARACTERS // 4
        text = f"{text[:quarter]}\n[…]\n{text[-3 * quarter :]}"
    return text.replace("\0", "").encode(errors="replace").decode()


def read_junit(documents: Iterable[bytes]) -> RunnerReport | None:
    """None if no document is a JUnit report."""
    report = None
    for document in documents:
        try:
            root = ElementTree.fromstring(document)
        except (ElementTree.ParseError, ValueError, LookupError):
            continue
        if root.tag in ("testsuite", "testsuites"):
            report = report or RunnerReport(can_list=False)
            for case in root.iter("testcase"):
                _add_case(report, case)
    return report


def _add_case(report: RunnerReport, case: ElementTree.Element) -> None:
    test = "::".join(filter(None, (case.get("classname"), case.get("name"))))
    problems = [child for child in case if child.tag in ("failure", "error")]
    if problems:
        failure = "\n".join(filter(None, (problems[0].get("message"), problems[0].text)))
        report.add(test, Status.FAILED, case.get("file"), failure)
    else:
        status = Status.PASSED if case.find("skipped") is None else Status.SKIPPED
        report.add(test, status, case.get("file"))


def read_tap(output: str) -> RunnerReport | None:
    """None if the output is not TAP. A subtest's id is `parent > child`."""
    if not _TAP_PLAN.search(output) and "TAP version" not in output:
        return None
    report = RunnerReport(can_list=False)
    parents: dict[int, str] = {}
    repeats: Counter[str] = Counter()
    for point, details in _tap_points(output, parents):
        title, *directive = _TAP_DIRECTIVE.split(point[4], maxsplit=1)
        outer = [name for depth, name in sorted(parents.items()) if depth < len(point[1])]
        test = " > ".join([*outer, title.strip() or f"test {point[3]}"])
        repeats[test] += 1
        status = Status.FAILED if point[2] else Status.PASSED
        if directive and directive[0].lower() != "time=":
            status = Status.SKIPPED
        suffix = f" ({repeats[test]})" if repeats[test] > 1 else ""
        report.add(test + suffix, status, failure="\n".join(details))
    return report


def _tap_points(output: str, parents: dict[int, str]) -> Iterable[tuple[re.Match[str], list[str]]]:
    """Each test point with the lines under it, while `parents` follows the open subtests."""
    point, details = None, list[str]()
    for line in [*output.splitlines(), "# Subtest:"]:
        following, subtest = _TAP_POINT.match(line), _TAP_SUBTEST.match(line)
        if not following and not subtest:
            details.append(line)
            continue
        if point:
            yield point, details
            parents.pop(len(point[1]), None)
        if subtest:
            parents[len(subtest[1])] = subtest[2].strip()
        point, details = following, []
