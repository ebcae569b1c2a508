"""Each exercise of a student's graded work as a marker sees it, and storing what they give it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from nbgrader import utils

from gradschool.cells import Role
from gradschool.classroom.folder import Classroom
from gradschool.classroom.gradebook import LessonGradebook, Mark
from gradschool.classroom.graded_notebook import from_inert_markdown, pictures_in
from gradschool.classroom.grading_record import write_record
from gradschool.classroom.markers import Marking
from gradschool.classroom.penalties import Penalties
from gradschool.classroom.results import StoredResult, marked_fingerprint
from gradschool.classroom.student_status import StudentStatus
from gradschool.sandbox.outputs import picture_in
from gradschool.sandbox.verdicts import verdict_of
from gradschool.submission.master import MasterCell
from gradschool.verdict import Verdict


@dataclass(frozen=True)
class GradedAnswer:
    folder: str
    # The one that carries the points.
    cell: MasterCell
    # Empty if it was left as it was handed out.
    text: str
    # As HTML: those in a written answer, or the one in a verdict.
    pictures: list[str]
    # None where no test decides.
    verdict: Verdict | None
    scores: Mark
    marking: Marking
    # Changes with the answer, and with whether its test passes.
    fingerprint: str
    # Its mark was given for an earlier answer.
    outdated: bool

    @property
    def is_blank(self) -> bool:
        return self.cell.role == Role.ANSWER and not self.text


def graded_answers(classroom: Classroom, status: StudentStatus) -> list[GradedAnswer]:
    """In the lesson's order, for work that has scores. Raises DamagedFile."""
    assert status.entry
    master, result = classroom.masters[status.lesson], StoredResult(classroom, status.folder, status.lesson)
    cells, answers = result.cells(status.work), []
    for graded in master.graded:
        answer = master.answer_of.get(graded) or graded
        source = cells[answer.id].source if answer.id in cells and utils.is_solution(answer.node) else ""
        source = "" if source == answer.node.source else source
        verdict, pictures = None, [] if answer.is_code else pictures_in(source)
        if graded in master.answer_of and graded.id in cells:
            verdict = verdict_of(graded, cells[graded.id].outputs)
            pictures = list(filter(None, [picture_in(cells[graded.id].outputs)]))
        answers.append(
            GradedAnswer(
                status.folder,
                graded,
                source if answer.is_code else from_inert_markdown(source),
                pictures,
                verdict,
                status.entry.marks[graded.id],
                status.entry.marking(graded.id),
                # A task has no answer cell: it is about all of the work.
                status.work if utils.is_task(graded.node) else marked_fingerprint(source, verdict),
                graded.id in status.outdated,
            )
        )
    return answers


def save_markings(classroom: Classroom, lesson: str, given: Iterable[tuple[GradedAnswer, Marking]]) -> None:
    """All of them, or none."""
    given = list(given)
    with classroom.gradebook(write=True) as book:
        lesson_book = LessonGradebook(book, classroom, lesson)
        for answer, marking in given:
            lesson_book.set_marking(answer.folder, answer.cell.id, marking)
        book.db.commit()
        # A penalty never takes a score below 0, so it may change with a mark.
        Penalties(classroom, lesson_book, lesson).store()
    for answer in (answer for answer, _ in given if answer.outdated):
        result = StoredResult(classroom, answer.folder, lesson)
        if record := result.record():
            outdated = {name: x for name, x in record.outdated.items() if name != answer.cell.id}
            write_record(result.folder, replace(record, outdated=outdated))
