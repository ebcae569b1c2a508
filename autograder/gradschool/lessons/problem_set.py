"""The cells of a generated exercise, and what makes a lesson with such exercises one class's own."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from nbformat import NotebookNode

from gradschool import cells, solver
from gradschool.cells import Marker, Role, marker_of
from gradschool.logins import CLASS_VALUE, EXAMPLE_LOGIN, LOGIN_VARIABLE, PUBLIC_CLASS_VALUE
from gradschool.problems import assigned_plan, prompts
from gradschool.problems.drawing import answer_name, topic_of
from gradschool.problems.problem_sets import levels_in
from gradschool.problems.rules import TAUGHT

HIDDEN_SEED = re.compile(r"(?<=\.begin_hidden\(seed=)\d+")
POINTS = {1: 2, 2: 3, 3: 4}
_STUB = "# Replace all of this definition with the code from your problem above."
_FUNCTION_STUB = f"""\
def {{name}}(*arguments):
    {_STUB}
    raise NotImplementedError()"""
_CLASS_STUB = f"""\
class {{name}}(torch.autograd.Function):
    {_STUB}
    @staticmethod
    def forward(ctx, *arguments):
        raise NotImplementedError()"""
_TEST = f"""\
# Test: {{exercise}}
@check.exercise("{{exercise}}", taught="{{taught}}", locate=False)
def test(t):
    problem = {{problem}}
    problem.visible_tests(t, {{name}})
    {cells.BEGIN_HIDDEN}
    problem.further_tests(t, {{name}})
    {cells.END_HIDDEN}"""


class ProblemCells(NamedTuple):
    title: str
    prompt: str
    demonstration: str
    answer: str
    test: str


def problem_marker(exercise: str) -> Marker:
    """Of the cell that shows the problem."""
    return Marker(Role.DEMO, f"your problem {exercise}")


def problem_cells(exercise: str, level: int) -> ProblemCells:
    topic, name = topic_of(exercise), answer_name(exercise)
    problem = (
        f'practice.assigned("{exercise}", level={level}, login={LOGIN_VARIABLE}, class_value=CLASS_VALUE)'
    )
    return ProblemCells(
        f"{prompts.TITLES[topic]} (level {level})",
        "Run the next cell to see your problem and its hints.",
        f"# Demo: {problem_marker(exercise).name}\n{problem}.show()",
        _answer_cell(exercise, level, PUBLIC_CLASS_VALUE),
        _TEST.format(exercise=exercise, taught=TAUGHT[topic], problem=problem, name=name),
    )


def _answer_cell(exercise: str, level: int, class_value: int) -> str:
    plan = assigned_plan(exercise, level, EXAMPLE_LOGIN, class_value)
    stub = _CLASS_STUB if plan.topic == "arity" else _FUNCTION_STUB
    why = f"# Why: this solves {exercise} for the login {EXAMPLE_LOGIN}. Its comments give each step."
    opening = [f"# Answer: {exercise}", stub.format(name=plan.name), cells.BEGIN_REPLACEMENT, why]
    return "\n".join([*opening, solver.solution(plan), cells.END_SOLUTION])


def class_value_for(seed: int) -> int:
    """Students see it, so it must not give the hidden tests' seed away."""
    digest = hashlib.sha256(f"class value {seed}".encode()).digest()
    return 1 + int.from_bytes(digest[:4]) if seed else PUBLIC_CLASS_VALUE


def give_seed(lesson: Sequence[NotebookNode], seed: int) -> None:
    """Sets the hidden tests' seed, the class value that follows from it, and the solutions for that."""
    value = class_value_for(seed)
    answers = {
        Marker(Role.ANSWER, name): level for name, level in levels_in(cell.source for cell in lesson).items()
    }
    for cell in lesson:
        # A plain nbgrader test has no such line, and must not get one.
        cell.source = HIDDEN_SEED.sub(str(seed), cell.source)
        # In any other lesson, a variable of that name is the instructor's own.
        if answers:
            cell.source = CLASS_VALUE.sub(f"CLASS_VALUE = {value}", cell.source)
        if (marker := marker_of(cell.source)) and marker in answers:
            cell.source = _answer_cell(marker.name, answers[marker], value)
