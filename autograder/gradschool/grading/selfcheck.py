"""Scores a learner's own notebook against the lesson's tests, hidden ones included."""

from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode

from gradschool.cells import Marker, Role, fingerprint, has_written_answer, marker_of, with_hidden_seed
from gradschool.grading.execution import run_cells
from gradschool.grading.reading import Cell
from gradschool.lessons.catalog import Exercise, Lesson
from gradschool.lessons.compiler import PUBLIC_SEED
from gradschool.verdict import ANSWERED, NOT_ATTEMPTED, NOT_RUN, Verdict


@dataclass(frozen=True)
class Score:
    path: Path
    lesson: Lesson
    verdicts: dict[Exercise, Verdict]

    @property
    def autograded(self) -> list[Exercise]:
        return [exercise for exercise in self.verdicts if not exercise.written]

    @property
    def earned(self) -> float:
        return sum(exercise.points for exercise in self.autograded if self.verdicts[exercise].passed)

    @property
    def possible(self) -> float:
        return sum(exercise.points for exercise in self.autograded)

    @property
    def passed(self) -> bool:
        return all(self.verdicts[exercise].passed for exercise in self.autograded)


def require_device(device: str) -> None:
    # The CPU is always there, and finding out about the others means importing torch.
    if device != "cpu":
        from gradschool.check.devices import chosen_device

        chosen_device(device)


def score(path: Path, cells: list[Cell], lesson: Lesson, device: str) -> Score:
    handed_out = {fingerprint(cell.source) for cell in lesson.release.cells} | {fingerprint("")}
    edited = [cell for cell in cells if fingerprint(cell.source) not in handed_out]
    outputs: dict[Marker | None, list[NotebookNode]] = {}
    if any(cell.is_code for cell in edited):
        program = _program(cells, lesson)
        results = run_cells([cell.source for cell in program], path.parent, device)
        outputs = {cell.marker: result for cell, result in zip(program, results, strict=True)}

    def verdict(exercise: Exercise) -> Verdict:
        answer = Marker(Role.ANSWER, exercise.name)
        untouched = Verdict(exercise.name, NOT_ATTEMPTED, "not attempted yet.")
        if exercise.written:
            answered = any(cell.marker == answer and has_written_answer(cell.source) for cell in edited)
            return Verdict(exercise.name, ANSWERED, "answered. A person marks it.") if answered else untouched
        if not outputs:
            return untouched
        found = _verdict(exercise.name, outputs[Marker(Role.TEST, exercise.name)], outputs.get(answer, []))
        return found if found.passed or any(cell.marker == answer for cell in edited) else untouched

    return Score(path, lesson, {exercise: verdict(exercise) for exercise in lesson.exercises})


def _program(cells: list[Cell], lesson: Lesson) -> list[Cell]:
    """The learner's code in their order, with the lesson's own set-up cells and tests in place of theirs."""
    own = {
        marker: Cell(True, with_hidden_seed(cell.source, PUBLIC_SEED, reveal=True), marker)
        for cell in lesson.master.cells
        if (marker := marker_of(cell.source)) and marker.role in (Role.SETUP, Role.TEST)
    }
    code = [cell for cell in cells if cell.is_code]
    last = {cell.marker: position for position, cell in enumerate(code)}

    def place(marker: Marker) -> float:
        if marker.role == Role.SETUP:
            return -1
        return max(last.get(marker, len(code)), last.get(Marker(Role.ANSWER, marker.name), 0)) + 0.5

    placed: list[tuple[float, Cell]] = [(i, cell) for i, cell in enumerate(code) if cell.marker not in own]
    placed += [(place(marker), cell) for marker, cell in own.items()]
    return [cell for _, cell in sorted(placed, key=lambda pair: pair[0])]


def _verdict(name: str, test_outputs: list[NotebookNode], answer_outputs: list[NotebookNode]) -> Verdict:
    verdict = Verdict.among(test_outputs)
    if (error := _error_in(answer_outputs)) and (verdict is None or verdict.kind == NOT_ATTEMPTED):
        return Verdict(name, "raised", "its answer cell does not run.", error)
    return verdict or Verdict(name, NOT_RUN, "its test did not finish.", _error_in(test_outputs))


def _error_in(outputs: list[NotebookNode]) -> str:
    errors = [x for x in outputs if x.output_type == "error" and x.ename != "NotImplementedError"]
    return f"{errors[0].ename}: {errors[0].evalue}" if errors else ""
