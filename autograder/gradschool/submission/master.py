"""What a submission should hold. It goes by nbgrader's flags, and so covers an instructor's own cells."""

import builtins
import copy
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader import utils
from nbgrader.preprocessors import ClearHiddenTests, ClearMarkScheme, ComputeChecksums, LockCells

from gradschool import code_analysis
from gradschool.cells import NOTEBOOK_FORMAT, PROMPT_HEADING, Role, fingerprint, marker_of
from gradschool.errors import UserError
from gradschool.submission.starters import ClearSolutionsKeepingStarters

_STANDING_POINTS = re.compile(
    r"^(?:from gradschool import check\n+)?check\.standing\(\n(?: .*\n)*", re.MULTILINE
)


@lru_cache(maxsize=2048)
def text_key(source: str) -> str:
    """The same for a cell that was handed out before the instructor changed some points."""
    return fingerprint(_STANDING_POINTS.sub("", PROMPT_HEADING.sub("", source)))


@dataclass(frozen=True, eq=False)
class MasterCell:
    """A cell of the lesson. It holds no solution."""

    # As the gradebook has it: with hidden tests and rubric.
    node: NotebookNode
    handed_out: str

    @property
    def id(self) -> str:
        return self.node.metadata.get("nbgrader", {}).get("grade_id", "")

    @property
    def name(self) -> str:
        return self.id.removeprefix("answer-").removeprefix("test-").removeprefix("setup-")

    @property
    def points(self) -> float:
        return self.node.metadata.nbgrader.points

    @property
    def is_code(self) -> bool:
        return self.node.cell_type == "code"

    @cached_property
    def is_plain(self) -> bool:
        """In nbgrader's own style, and so meant to run in its place, among the student's variables."""
        return (
            "check.exercise(" not in self.node.source
            if self.role == Role.TEST
            else not marker_of(self.handed_out)
        )

    @cached_property
    def role(self) -> Role | None:
        """None for prose."""
        if utils.is_solution(self.node):
            return Role.ANSWER
        if not self.is_code:
            return None
        return (
            Role.TEST
            if utils.is_grade(self.node)
            else Role.SETUP
            if utils.is_locked(self.node)
            else Role.DEMO
        )


class MasterNotebook:
    def __init__(self, path: Path) -> None:
        self.name = path.stem
        try:
            self.notebook = nbformat.read(path, as_version=4)
            for step in (LockCells(), ClearSolutionsKeepingStarters(), ComputeChecksums()):
                step.preprocess(self.notebook, {})
            released = copy.deepcopy(self.notebook)
            for step in (ClearHiddenTests(), ClearMarkScheme(enforce_metadata=False)):
                step.preprocess(released, {})
        except Exception as error:
            raise UserError(f"{path} is not a valid nbgrader master: {error}") from None
        if self.notebook.metadata.get("gradschool", {}).get("format", 0) > NOTEBOOK_FORMAT:
            raise UserError(f"{path} was written by a newer gradschool. Upgrade this one.")
        self.cells = [
            MasterCell(a, b.source) for a, b in zip(self.notebook.cells, released.cells, strict=True)
        ]
        self.by_id = {master_cell.id: master_cell for master_cell in self.cells if master_cell.id}
        self.by_text = {text_key(master_cell.handed_out): master_cell for master_cell in self.cells}
        if len(self.by_id) != sum(bool(master_cell.id) for master_cell in self.cells):
            raise UserError(f"{path} has two cells with the same nbgrader id.")
        if any("AUTOTEST" in master_cell.node.source for master_cell in self.having(Role.TEST)):
            raise UserError(f"{path} uses nbgrader's AUTOTEST, which gradschool does not run.")

    @cached_property
    def sources(self) -> list[str]:
        return [master_cell.node.source for master_cell in self.cells]

    def having(self, role: Role) -> list[MasterCell]:
        return [master_cell for master_cell in self.cells if master_cell.role == role]

    @cached_property
    def setup(self) -> list[MasterCell]:
        """The locked cells that run first: ours, and plain ones that have no other code above them."""
        code = [x for x in self.cells if x.is_code]
        leading = list(takewhile(lambda x: x.role == Role.SETUP, code))
        return [x for x in self.having(Role.SETUP) if x in leading or not x.is_plain]

    @cached_property
    def graded(self) -> list[MasterCell]:
        """The cells that carry points. Those made in nbgrader's panel have no number, and come last."""
        cells = [x for x in self.cells if utils.is_grade(x.node) or utils.is_task(x.node)]
        return sorted(cells, key=lambda x: x.name not in self.titles)

    @cached_property
    def points(self) -> float:
        return sum(master_cell.points for master_cell in self.graded)

    @cached_property
    def titles(self) -> dict[str, str]:
        """By the exercise's name. One that was made in nbgrader's panel has none."""
        about = [master_cell.node.metadata.get("gradschool", {}) for master_cell in self.cells]
        return {prompt["exercise"]: prompt["title"] for prompt in about if "exercise" in prompt}

    @cached_property
    def answer_of(self) -> dict[MasterCell, MasterCell | None]:
        """For each test, the coded answer that it tests. One that tests a supplied file has none."""
        found, answers = {}, list[MasterCell]()
        for master_cell in self.cells:
            if master_cell.role == Role.ANSWER and master_cell.is_code:
                answers.insert(0, master_cell)
            elif master_cell.role == Role.TEST:
                found[master_cell] = self._tested_by(master_cell, answers)
        return found

    def _tested_by(self, test: MasterCell, nearest_first: list[MasterCell]) -> MasterCell | None:
        if namesake := next((x for x in nearest_first if x.name == test.name), None):
            return namesake
        code = code_analysis.analyse(test.node.source)
        reads = code.reads - code.binds - vars(builtins).keys() - {"get_ipython"} if code else set()
        # A name that nothing handed out defines must be one that the student is to define.
        if set(reads).difference(*map(self.names_bound_by, Role)):
            return next(iter(nearest_first), None)
        return next((x for x in nearest_first if reads & code_analysis.binds(x.handed_out)), None)

    @cached_property
    def answer_binding(self) -> dict[str, MasterCell]:
        """The names that only one answer cell defines, by which it is known if all else is lost."""
        answers = [master_cell for master_cell in self.having(Role.ANSWER) if master_cell.is_code]
        counts = Counter(
            name
            for master_cell in self.cells
            if master_cell.is_code
            for name in code_analysis.binds(master_cell.handed_out)
        )
        return {
            name: master_cell
            for master_cell in answers
            for name in code_analysis.binds(master_cell.handed_out)
            if counts[name] == 1
        }

    def names_bound_by(self, role: Role) -> set[str]:
        return set().union(*(code_analysis.binds(x.handed_out) for x in self.having(role) if x.is_code))
