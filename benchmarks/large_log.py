"""Time and memory of `drafthand logs` on generated logs of 100 MB, with the cause in the middle."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

MEGABYTE = 1_000_000
CAUSE = "AssertionError: the total is 41, not 42"
# A process inherits its parent's peak memory, so a small parent has to do the measuring.
_METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
seconds = time.perf_counter() - started
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""
_STAMP = "2026-03-01T10:15:30.1234567Z"
_WORDS = ("cart", "order", "invoice", "stock", "login", "import", "refund", "price", "coupon")


def _name(number: int) -> str:
    return "_".join(_WORDS[number // len(_WORDS) ** place % len(_WORDS)] for place in range(5))


SHAPES: dict[str, Callable[[int], str]] = {
    "typical": lambda n: (
        f"{_STAMP} tests/test_{n % 97}.py::test_{_name(n)} \x1b[32mPASSED\x1b[0m\n"
    ),
    "every_line_an_error": lambda n: f"{_STAMP} ERROR TimeoutError: job {n} failed: retry\n",
    "every_line_a_new_error": lambda n: f"src/{_name(n)}.c:{n}:1: error: {_name(n)} FAILED\n",
    "short_lines": lambda n: "FAIL\n",
    "one_line": lambda n: f'{{"id": {n}, "name": "{_name(n)}"}}, ',
    "carriage_returns": lambda n: f"Receiving objects: {n % 100}% ({n}/900000)\r",
}


def measure() -> dict[str, object]:
    """Seconds include start-up; added memory is the peak beyond that for a one-line log."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "job.log")
        log.write_text(CAUSE)
        _, idle_megabytes, _ = _run(log)
        results: dict[str, object] = {}
        sizes = [("typical", 25), ("typical", 50), *((shape, 100) for shape in SHAPES)]
        for shape, megabytes in sizes:
            _generate(log, SHAPES[shape], megabytes)
            seconds, peak_megabytes, excerpt = _run(log)
            results[f"{shape}_{megabytes}_mb"] = {
                "seconds": round(seconds, 2),
                "added_megabytes": round(peak_megabytes - idle_megabytes, 1),
                "cause_in_excerpt": CAUSE in excerpt,
            }
        return results


def _generate(log: Path, line: Callable[[int], str], megabytes: int) -> None:
    filler = bytearray()
    while len(filler) < MEGABYTE:
        filler += line(len(filler)).encode()
    with log.open("wb") as stream:
        for written in range(megabytes):
            if written == megabytes // 2:
                stream.write(CAUSE.encode() + filler[-1:])
            stream.write(filler)


def _run(log: Path) -> tuple[float, float, str]:
    """Seconds, peak megabytes and the excerpt."""
    command = [str(Path(sys.executable).with_name("drafthand")), "logs", str(log), "--json"]
    done = subprocess.run([sys.executable, "-c", _METER, *command], capture_output=True, check=True)
    seconds, peak_kibibytes = map(float, done.stderr.split())
    return seconds, peak_kibibytes * 1024 / MEGABYTE, json.loads(done.stdout)["excerpt"]


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
