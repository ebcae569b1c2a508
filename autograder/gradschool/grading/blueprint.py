"""What a submission should hold. It goes by nbgrader's flags, and so covers an instructor's own cells."""

import copy
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader import utils
from nbgrader.preprocessors import ClearHiddenTests, ClearMarkScheme, ComputeChecksums, LockCells

from gradschool.cells import PROMPT_HEADING, Role, fingerprint
from gradschool.errors import UserError
from gradschool.grading import pycode
from gradschool.grading.preprocessors import ClearSolutionsKeepingStarters

_STANDING_POINTS = re.compile(r"(?<=^check\.standing\()\n(?: .*\n)*", re.MULTILINE)


def text_key(source: str) -> str:
    """The same for a cell that was handed out before the instructor changed some points."""
    return fingerprint(_STANDING_POINTS.sub("", PROMPT_HEADING.sub("", source)))


@dataclass(frozen=True, eq=False)
class Part:
    """A cell of the lesson. It holds no solution."""

    # As the gradebook has it: with hidden tests and rubric.
    cell: NotebookNode
    handed_out: str

    @property
    def id(self) -> str:
        return self.cell.metadata.get("nbgrader", {}).get("grade_id", "")

    @property
    def name(self) -> str:
        return self.id.removeprefix("answer-").removeprefix("test-").removeprefix("setup-")

    @property
    def is_code(self) -> bool:
        return self.cell.cell_type == "code"

    @cached_property
    def role(self) -> Role | None:
        """None for prose."""
        if utils.is_solution(self.cell):
            return Role.ANSWER
        if not self.is_code:
            return None
        return (
            Role.TEST
            if utils.is_grade(self.cell)
            else Role.SETUP
            if utils.is_locked(self.cell)
            else Role.DEMO
        )


class Blueprint:
    def __init__(self, master: Path) -> None:
        self.name = master.stem
        try:
            self.notebook = nbformat.read(master, as_version=4)
            for step in (LockCells(), ClearSolutionsKeepingStarters(), ComputeChecksums()):
                step.preprocess(self.notebook, {})
            released = copy.deepcopy(self.notebook)
            for step in (ClearHiddenTests(), ClearMarkScheme(enforce_metadata=False)):
                step.preprocess(released, {})
        except Exception as error:
            raise UserError(f"{master} is not a sound nbgrader master: {error}") from None
        self.parts = [Part(a, b.source) for a, b in zip(self.notebook.cells, released.cells, strict=True)]
        self.by_id = {part.id: part for part in self.parts if part.id}
        self.by_text = {text_key(part.handed_out): part for part in self.parts}
        if len(self.by_id) != sum(bool(part.id) for part in self.parts):
            raise UserError(f"{master} has two cells with the same nbgrader id.")
        if any("AUTOTEST" in part.cell.source for part in self.having(Role.TEST)):
            raise UserError(f"{master} uses nbgrader's AUTOTEST, which gradschool does not run.")

    def having(self, role: Role) -> list[Part]:
        return [part for part in self.parts if part.role == role]

    @cached_property
    def titles(self) -> dict[str, str]:
        """By the exercise's name. One that was made in nbgrader's panel has none."""
        about = [part.cell.metadata.get("gradschool", {}) for part in self.parts]
        return {prompt["exercise"]: prompt["title"] for prompt in about if "exercise" in prompt}

    @cached_property
    def answer_of(self) -> dict[Part, Part | None]:
        """For each test, the coded answer before it."""
        found, latest = {}, None
        for part in self.parts:
            latest = part if part.role == Role.ANSWER and part.is_code else latest
            if part.role == Role.TEST:
                found[part] = latest
        return found

    @cached_property
    def answer_binding(self) -> dict[str, Part]:
        """The names that only one answer cell defines, by which it is known if all else is lost."""
        answers = [part for part in self.having(Role.ANSWER) if part.is_code]
        counts = Counter(
            name for part in self.parts if part.is_code for name in pycode.binds(part.handed_out)
        )
        return {name: part for part in answers for name in pycode.binds(part.handed_out) if counts[name] == 1}

    def names_bound_by(self, role: Role) -> set[str]:
        return {name for part in self.having(role) if part.is_code for name in pycode.binds(part.handed_out)}
