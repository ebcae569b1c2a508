"""Where a class's programs run: on this machine here, or on others in `cluster`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from gradschool.grading import limits
from gradschool.grading.blueprint import Blueprint
from gradschool.grading.execution import Execution
from gradschool.grading.outputs import passed
from gradschool.grading.reading import parse, read_file
from gradschool.grading.repair import Program, repair
from gradschool.grading.results import Outputs, outputs_of_tests, verdict_of
from gradschool.grading.workers import Workers
from gradschool.verdict import Verdict


@cache
def code_digest() -> str:
    """A new release of the checks may judge an answer differently."""
    package = Path(__file__).parents[1]
    code = [path.read_text(encoding="utf-8") for path in sorted(package.rglob("*.py"), key=Path.as_posix)]
    return hashlib.sha256("".join(code).encode()).hexdigest()[:16]


class Runner(Protocol):
    @property
    def device(self) -> str: ...

    def execute(self, program: Program, seconds_per_cell: float, files: Mapping[str, bytes]) -> Outputs:
        """May be called from several threads at once."""

    def stop(self) -> None: ...


@dataclass(frozen=True)
class LocalRunner:
    workers: Workers

    @property
    def device(self) -> str:
        return self.workers.device

    def execute(self, program: Program, seconds_per_cell: float, files: Mapping[str, bytes]) -> Outputs:
        return Execution(program, self.workers, seconds_per_cell, files).run()

    def stop(self) -> None:
        self.workers.stop()


def failing_in_master(
    master: Path,
    blueprint: Blueprint,
    runner: Runner,
    files: Mapping[str, bytes],
    seconds_per_cell: float = limits.SECONDS_PER_CELL,
) -> list[Verdict]:
    """The tests that a lesson's own solution fails, which after an edit means a faulty test."""
    program = repair(parse(master.name, read_file(master)), blueprint)
    tests = outputs_of_tests(program, runner.execute(program, seconds_per_cell, files))
    return [verdict_of(test.name, shown) for test, shown in tests.items() if not passed(shown)]
