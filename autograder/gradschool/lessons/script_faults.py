"""Finds all that is wrong with a script. After a fault it goes on with what the author must have meant."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from gradschool import cells
from gradschool.cells import Marker, Role, marker_of
from gradschool.code_analysis import analyse, syntax_tree
from gradschool.lessons.script import ANY_HEADING, HINT, NUMBERED_HEADING, ScriptCell
from gradschool.logins import LOGIN_CELL
from gradschool.problems.prompts import MINUTES

_ORDER = "an exercise goes prompt, answer, test, all under one name."
_ENDS = {
    cells.BEGIN_SOLUTION: cells.END_SOLUTION,
    cells.BEGIN_HIDDEN: cells.END_HIDDEN,
    cells.BEGIN_RUBRIC: cells.END_RUBRIC,
}
# Where jupytext leaves the options that it cannot read.
_UNREAD = "incorrectly_encoded_metadata"
# With the longest beginning, `prompt-`, it must fit in a cell's id.
_NAME = re.compile(r"[\w-]{1,57}", re.ASCII)


def faults_in(script: list[ScriptCell], taken: Collection[str], *, strict: bool, whole: bool) -> list[str]:
    """`strict` is for the course's own lessons. `whole` is a lesson, as against exercises for one."""
    if whole and not script:
        return ["line 1: it is empty."]
    reader = _Reader(set(taken), strict)
    if whole:
        reader.opening(script[0])
    for cell in script:
        reader.read(cell)
    reader.close_exercise()
    return [text for _, text in sorted(reader.faults, key=lambda fault: fault[0])]


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < float("inf")


def _meant_role(cell: ScriptCell) -> Role | None:
    source = cell.node.source
    if marker := marker_of(source):
        return marker.role
    if cells.BEGIN_SOLUTION in source:
        return Role.ANSWER
    return Role.TEST if cell.node.cell_type == "code" and "check.exercise(" in source else None


@dataclass
class _Exercise:
    first: ScriptCell
    # The prompt's, and any wrong one that has been reported. Empty while none is known.
    names: list[str]
    # None if it has no prompt.
    written: bool | None
    awaited: list[Role] = field(default_factory=lambda: [Role.ANSWER, Role.TEST])


@dataclass
class _Reader:
    taken: set[str]
    strict: bool
    faults: list[tuple[int, str]] = field(default_factory=list)
    _exercise: _Exercise | None = None
    _written_prompt: ScriptCell | None = None

    def _require(self, condition: object, cell: ScriptCell, problem: str, line: int = 0) -> bool:
        if not condition:
            line, beginning = line or cell.line, cell.node.source.partition("\n")[0][:60]
            named = f" ({beginning})" * bool(beginning)
            self.faults.append((line, f"cell {cell.number}, line {line}{named}: {problem}"))
        return bool(condition)

    def opening(self, cell: ScriptCell) -> None:
        heading = (NUMBERED_HEADING if self.strict else ANY_HEADING).match(cell.node.source)
        problem = "begin a lesson with `# %% [markdown]` and a heading `# NN · Title`."
        self._require(heading and cell.node.cell_type == "markdown", cell, problem)
        if "exercise" not in cell.node.metadata:
            minutes = cell.node.metadata.get("minutes", 0)
            self._require(_is_amount(minutes), cell, "`minutes=` takes a number.", cell.start)

    def read(self, cell: ScriptCell) -> None:
        node, role, marker = cell.node, _meant_role(cell), marker_of(cell.node.source)
        unread = node.metadata.get(_UNREAD, "")
        problem = 'the options cannot be read. Write them like this: exercise="name" points=1 minutes=5'
        self._require(not unread, cell, problem, cell.start)
        if "problem" in node.metadata:
            return self._problem(cell)
        if {"exercise", "points"} & node.metadata.keys() or "exercise" in unread:
            return self._prompt(cell)
        self._delimiters(cell)
        if node.cell_type == "code":
            self._code(cell, role)
            # Comments above the first `# %%` have been reported as a missing heading, if one is needed.
            if not any(line == cell.line for line, _ in self.faults):
                problem = "begin a code cell with `# Set-up:`, `# Demo:`, `# Answer:` or `# Test:`."
                self._require(marker, cell, problem)
        elif role == Role.ANSWER:
            self._require(marker, cell, "begin a written answer with `<!-- Answer: NAME -->`.")
        elif role or node.cell_type == "raw":
            self._require(False, cell, "make this a code cell: begin it with `# %%` alone.", cell.start)
        if marker and (role == Role.SETUP or (marker == LOGIN_CELL and not self._awaits(Role.ANSWER))):
            self._name(cell, marker.name, [marker.grade_id], cell.line)
        elif role == Role.ANSWER:
            self._answer(cell, self._join(cell, role))
        elif role == Role.TEST:
            self._test(cell, self._join(cell, role))
        elif not marker and node.cell_type == "code" and self._exercise:
            # It may be the answer or the test that is awaited, so their absence is no news.
            self._exercise.first = cell

    def _awaits(self, role: Role) -> bool:
        return bool(self._exercise and role in self._exercise.awaited)

    def _lacks(self, exercise: _Exercise, role: Role) -> None:
        name = next(iter(exercise.names), "NAME")
        is_excused = exercise.written is None or (
            exercise.first.node.cell_type == "code" and not marker_of(exercise.first.node.source)
        )
        self._require(is_excused, exercise.first, f"no cell “{role}: {name}” follows: {_ORDER}")

    def close_exercise(self) -> None:
        if self._exercise and self._exercise.awaited:
            self._lacks(self._exercise, self._exercise.awaited[0])
        self._exercise = None

    def _join(self, cell: ScriptCell, role: Role) -> _Exercise:
        """The exercise that this answer or test belongs to."""
        if self._exercise is None or not self._awaits(role):
            self.close_exercise()
            self._require(False, cell, f'no prompt with `exercise="NAME"` belongs to it: {_ORDER}')
            self._exercise = _Exercise(cell, [], None)
        exercise = self._exercise
        if exercise.awaited[0] != role:
            self._lacks(exercise, Role.ANSWER)
        # An answer that comes after its test has been reported as missing, and is then still taken.
        exercise.awaited.remove(role)
        if role == Role.TEST and exercise.awaited:
            exercise.written = None
        if (marker := marker_of(cell.node.source)) and marker.name not in exercise.names:
            named = next(iter(exercise.names), "")
            self._require(not named, cell, f"its prompt has the name `{named}`: {_ORDER}")
            exercise.names.append(marker.name)
        return exercise

    def _name(self, cell: ScriptCell, name: object, ids: list[str], line: int) -> None:
        is_name = isinstance(name, str) and _NAME.fullmatch(name)
        if self._require(is_name, cell, "a name is up to 57 letters, digits and underscores.", line):
            self._require(self.taken.isdisjoint(ids), cell, f"the name `{name}` is already taken.", line)
        self.taken.update(ids)

    def _begin_exercise(self) -> None:
        self.close_exercise()
        if self._written_prompt:
            problem = "the written answer goes last, as it does in the lesson's final cell."
            self._require(False, self._written_prompt, problem)
        self._written_prompt = None

    def _problem(self, cell: ScriptCell) -> None:
        self.close_exercise()
        topic, level = cell.node.metadata.problem, cell.node.metadata.get("level", 2)
        self._require(topic in [*MINUTES], cell, f"`problem=` is one of: {', '.join(MINUTES)}.", cell.start)
        self._require(level in (1, 2, 3), cell, "`level=` is 1, 2 or 3.", cell.start)
        problem = "a generated problem needs a login cell above it."
        self._require(LOGIN_CELL.grade_id in self.taken, cell, problem, cell.start)
        self.taken.add(LOGIN_CELL.grade_id)

    def _prompt(self, cell: ScriptCell) -> None:
        self._begin_exercise()
        about, source = cell.node.metadata, cell.node.source
        written = cells.BEGIN_RUBRIC in source or cells.END_RUBRIC in source
        name = about.get("exercise")
        self._exercise = _Exercise(cell, [name] if isinstance(name, str) else [], written)
        self._delimiters(cell)
        for key in ("exercise", "points", "minutes") if _UNREAD not in about else ():
            if not self._require(key in about, cell, f"an exercise needs `{key}=`.", cell.start):
                continue
            if key == "exercise":
                ids = [f"prompt-{name}", *(Marker(x, name).grade_id for x in (Role.ANSWER, Role.TEST))]
                self._name(cell, name, ids, cell.start)
            else:
                self._require(_is_amount(about[key]), cell, f"`{key}=` takes a number.", cell.start)
        problem = "a prompt is a Markdown cell: begin it with `# %% [markdown]`."
        if self._require(cell.node.cell_type == "markdown", cell, problem, cell.start):
            self._require(source.startswith("### "), cell, "begin a prompt with `### Title`.")
            has_both = [label for label, _ in HINT.findall(source)] == ["Hint 1", "Hint 2"]
            self._require(
                has_both or not self.strict, cell, "give `Hint 1:` and `Hint 2:`, a paragraph each."
            )

    def _answer(self, cell: ScriptCell, exercise: _Exercise) -> None:
        source, written = cell.node.source, cell.node.cell_type == "markdown"
        problem = (
            f"its prompt needs a rubric, from `{cells.BEGIN_RUBRIC}` to `{cells.END_RUBRIC}`."
            if written
            else "the prompt has a mark scheme, so its answer must be a Markdown cell."
        )
        agrees = self._require(exercise.written in (None, written), cell, problem)
        if not agrees:
            exercise.written = None
        elif written:
            exercise.awaited, self._written_prompt = [], exercise.first
        has_solution = cells.BEGIN_SOLUTION in source
        problem = f"put the solution after `{cells.BEGIN_SOLUTION}`."
        self._require(has_solution or cells.END_SOLUTION in source, cell, problem)
        if has_solution and self.strict and not written:
            has_reason = "# Why: " in source.partition(cells.BEGIN_SOLUTION)[2]
            self._require(has_reason, cell, "the solution needs a `# Why:` comment.")

    def _test(self, cell: ScriptCell, exercise: _Exercise) -> None:
        source = cell.node.source
        checked = re.search(r"""check\.exercise\(\s*["']([^"'\n]*)""", source)
        is_named = checked and (checked[1] in exercise.names or not exercise.names)
        self._require(is_named, cell, "give `check.exercise` this name.")
        has_hidden = cells.BEGIN_HIDDEN in source or cells.END_HIDDEN in source
        self._require(has_hidden, cell, f"every exercise needs hidden tests, after `{cells.BEGIN_HIDDEN}`.")

    def _delimiters(self, cell: ScriptCell) -> None:
        for begin, end in _ENDS.items():
            begun, ended = cell.node.source.count(begin), cell.node.source.count(end)
            present, absent = (begin, end) if begun > ended else (end, begin)
            line = cell.line + cell.node.source.rpartition(present)[0].count("\n")
            self._require(begun == ended, cell, f"`{present}` has no `{absent}`.", line)

    def _code(self, cell: ScriptCell, role: Role | None) -> None:
        if (code := analyse(cell.node.source)) is None:
            try:
                compile(cell.node.source, "cell", "exec")
            except (SyntaxError, ValueError) as error:
                line = cell.line + (getattr(error, "lineno", None) or 1) - 1
                self._require(False, cell, f"{getattr(error, 'msg', error)}.", line)
        elif role == Role.DEMO:
            problem = "imports belong in a set-up cell, so that no answer depends on a demonstration."
            for node in ast.walk(syntax_tree(code)):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    self._require(False, cell, problem, cell.line + node.lineno - 1)
