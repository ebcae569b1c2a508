"""Reads and writes one lesson in nbgrader's gradebook, a submission in one transaction."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from nbformat import NotebookNode
from nbgrader import api, utils
from nbgrader.preprocessors import SaveCells
from sqlalchemy import Float, and_, bindparam, case, insert, select, update

from gradschool.classroom.folder import Classroom
from gradschool.classroom.markers import Marking, read_markings, write_marking
from gradschool.errors import UserError
from gradschool.lessons.releases import silent_log
from gradschool.sandbox.verdicts import auto_score


@dataclass(frozen=True)
class Mark:
    auto: float | None
    manual: float | None
    extra_credit: float | None

    @property
    def score(self) -> float | None:
        given = self.auto if self.manual is None else self.manual
        return None if given is None else given + (self.extra_credit or 0)


@dataclass
class GradebookEntry:
    """One student's line in the gradebook. Its dicts go by the `grade_id` of the cell that has the points."""

    # As last stored. `Deadlines` works out the present one.
    late_penalty: float = 0
    timestamp: datetime | None = None
    extension: timedelta | None = None
    marks: dict[str, Mark] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    imported: dict[str, Marking] = field(default_factory=dict)

    def marking(self, grade_id: str) -> Marking:
        present = Marking(self.marks[grade_id].manual, self.comments.get(grade_id, ""))
        imported = self.imported.get(grade_id, present)
        return imported if replace(imported, marker=None) == present else present

    @property
    def score(self) -> float:
        return sum(mark.score or 0 for mark in self.marks.values())


class LessonGradebook:
    """nbgrader's own methods commit after every cell, and load each row with its class-wide totals."""

    def __init__(self, book: api.Gradebook, classroom: Classroom, lesson: str) -> None:
        self.book, self._db, self._classroom, self._lesson = book, book.db, classroom, lesson
        self._load()

    def _load(self) -> None:
        found = self._db.execute(
            select(api.Notebook.id, api.Assignment.id, api.Assignment.duedate)
            .join(api.Assignment, api.Assignment.id == api.Notebook.assignment_id)
            .where(api.Assignment.name == self._lesson, api.Notebook.name == self._lesson)
        ).first()
        self._notebook_id, self._assignment_id, self.due = list[Any](found or [None] * 3)
        cells = select(api.BaseCell.id, api.BaseCell.name, api.BaseCell.type)
        rows = self._db.execute(cells.where(api.BaseCell.notebook_id == self._notebook_id)).all()
        self._graded = {cell_id: name for cell_id, name, kind in rows if kind != "SolutionCell"}
        self._commented = {cell_id: name for cell_id, name, kind in rows if kind != "GradeCell"}

    @cached_property
    def _comment_places(self) -> dict[str, str]:
        """By each graded cell that has one: the cell whose comment formgrader shows for it.

        A test has no comment in nbgrader. The first test of an answer uses that answer's.
        """
        master = self._classroom.masters[self._lesson]
        first = {answer: test for test, answer in reversed(master.answer_of.items()) if answer}
        own = {x.id: x.id for x in master.graded if x not in master.answer_of}
        return {test.id: answer.id for answer, test in first.items() if answer.id not in own} | own

    def has_masters_points(self) -> bool:
        """False after points were edited in source/, or an older gradebook was restored."""
        stored: dict[str, float] = {}
        for table in (api.GradeCell, api.TaskCell):
            query = select(table.name, table.max_score).where(table.notebook_id == self._notebook_id)
            stored |= {x.name: x.max_score for x in self._db.execute(query)}
        return stored == {x.id: x.points for x in self._classroom.masters[self._lesson].graded}

    def follow_master(self) -> None:
        """Brings the gradebook's tests and points up to date with source/, as `generate_assignment` would."""
        master = self._classroom.masters[self._lesson]
        query = select(api.SourceCell.name, api.SourceCell.checksum).filter_by(notebook_id=self._notebook_id)
        wanted = {
            name: master_cell.node.metadata.nbgrader.get("checksum")
            for name, master_cell in master.by_id.items()
        }
        if {x.name: x.checksum for x in self._db.execute(query)} == wanted and self.has_masters_points():
            return
        self.book.update_or_create_assignment(self._lesson)
        names = {
            "notebook": self._lesson,
            "assignment": self._lesson,
            "db_url": self._classroom.directory.db_url,
        }
        try:
            SaveCells(log=silent_log()).preprocess(copy.deepcopy(master.notebook), {"nbgrader": names})
        except RuntimeError:
            stored = {x.name: x.checksum for x in self._db.execute(query)}
            edited = stored.keys() ^ wanted.keys() or {x for x in wanted if wanted[x] != stored[x]}
            raise UserError(
                f"Cells were added to or removed from source/{self._lesson} after grading began, or "
                f"were given another id or type. Look at: {', '.join(sorted(edited))}.\n"
                "nbgrader's gradebook cannot follow that, so undo it. Editing a cell or its points is fine."
            ) from None
        self._load()

    def _submitted(self, student: str) -> tuple[str, str] | None:
        row = self._db.execute(
            select(api.SubmittedAssignment.id, api.SubmittedNotebook.id)
            .join(api.SubmittedNotebook, api.SubmittedNotebook.assignment_id == api.SubmittedAssignment.id)
            .where(api.SubmittedAssignment.student_id == student)
            .where(api.SubmittedAssignment.assignment_id == self._assignment_id)
            .where(api.SubmittedNotebook.notebook_id == self._notebook_id)
        ).first()
        return row and (row[0], row[1])

    def _add(self, student: str) -> tuple[str, str]:
        if self._db.scalar(select(api.Student.id).where(api.Student.id == student)) is None:
            self._db.execute(insert(api.Student), [{"id": student}])
        theirs = {"assignment_id": self._assignment_id, "student_id": student}
        submission = self._db.scalar(select(api.SubmittedAssignment.id).filter_by(**theirs))
        if submission is None:
            submission = api.new_uuid()
            self._db.execute(insert(api.SubmittedAssignment), [{"id": submission, **theirs}])
        notebook = api.new_uuid()
        row = {"id": notebook, "assignment_id": submission, "notebook_id": self._notebook_id}
        self._db.execute(insert(api.SubmittedNotebook), [row])
        for table, cells in ((api.Grade, self._graded), (api.Comment, self._commented)):
            self._db.execute(insert(table), [{"cell_id": cell, "notebook_id": notebook} for cell in cells])
        return submission, notebook

    def save(
        self, student: str, notebook: NotebookNode | None, timestamp: datetime | None
    ) -> dict[str, float | None]:
        """Scores `notebook` by nbgrader's rule, or with None withdraws the scores. Manual marks stay."""
        ids = self._submitted(student)
        if ids is None and notebook is None:
            return {}
        submission, submitted = ids or self._add(student)
        cells = {
            c.metadata.nbgrader.grade_id: c
            for c in (notebook.cells if notebook else [])
            if "nbgrader" in c.metadata
        }
        self._db.execute(
            update(api.SubmittedAssignment.__table__).filter_by(id=submission).values(timestamp=timestamp)
        )
        scores = {name: auto_score(cells.get(name)) for name in self._graded.values()}
        grade, score = api.Grade.__table__, bindparam("score", type_=Float())
        waiting = and_(score.is_(None), grade.c.manual_score.is_(None))
        rows = update(grade).filter_by(cell_id=bindparam("cell"), notebook_id=submitted)
        values = [{"cell": cell_id, "score": scores[name]} for cell_id, name in self._graded.items()]
        if values:
            self._db.execute(rows.values(auto_score=score, needs_manual_grade=waiting), values)
        blank = [cell_id for cell_id, name in self._commented.items() if _is_blank(cells.get(name))]
        comment = api.Comment.__table__
        text = case((comment.c.cell_id.in_(blank), "No response."))
        self._db.execute(update(comment).filter_by(notebook_id=submitted).values(auto_comment=text))
        self._db.commit()
        return scores

    def _submissions(self, student: str | None) -> Sequence[Any]:
        """Each submitted notebook's id, student, late penalty, timestamp and extension."""
        notebook, whole = api.SubmittedNotebook, api.SubmittedAssignment
        penalty = notebook.late_submission_penalty
        columns = select(notebook.id, whole.student_id, penalty, whole.timestamp, whole.extension)
        joined = columns.join_from(notebook, whole, notebook.assignment_id == whole.id)
        joined = joined if student is None else joined.where(whole.student_id == student)
        return self._db.execute(joined.where(notebook.notebook_id == self._notebook_id)).all()

    def set_due(self, due: datetime | None) -> None:
        """The caller commits, here and in the next three."""
        self._db.execute(update(api.Assignment.__table__).filter_by(name=self._lesson).values(duedate=due))
        self.due = due

    def set_extension(self, student: str, extension: timedelta | None) -> None:
        theirs = {"assignment_id": self._assignment_id, "student_id": student}
        self._db.execute(
            update(api.SubmittedAssignment.__table__).filter_by(**theirs).values(extension=extension)
        )

    def set_late_penalty(self, student: str, penalty: float) -> None:
        for _, notebook in filter(None, [self._submitted(student)]):
            row = update(api.SubmittedNotebook.__table__).filter_by(id=notebook)
            self._db.execute(row.values(late_submission_penalty=penalty or None))

    def set_marking(self, student: str, grade_id: str, marking: Marking) -> None:
        submitted, grade = self._submitted(student), api.Grade.__table__
        assert submitted
        cells = [cell for cell, name in self._graded.items() if name == grade_id]
        row = update(grade).where(grade.c.notebook_id == submitted[1], grade.c.cell_id.in_(cells))
        waiting = grade.c.auto_score.is_(None) if marking.mark is None else False
        self._db.execute(row.values(manual_score=marking.mark, needs_manual_grade=waiting))
        place, comment = self._comment_places.get(grade_id), api.Comment.__table__
        cells = [cell for cell, name in self._commented.items() if name == place]
        row = update(comment).where(comment.c.notebook_id == submitted[1], comment.c.cell_id.in_(cells))
        self._db.execute(row.values(manual_comment=marking.comment or None))
        write_marking(self.book, self._lesson, student, grade_id, marking)

    def entries(self, only: str | None = None) -> dict[str, GradebookEntry]:
        """By student."""
        notebooks = self._submissions(only)
        found: dict[str, GradebookEntry] = defaultdict(
            GradebookEntry, {key: GradebookEntry(penalty or 0, *rest) for key, _, penalty, *rest in notebooks}
        )
        grade, comment = api.Grade.__table__.c, api.Comment.__table__.c
        marks = select(
            grade.notebook_id, grade.cell_id, grade.auto_score, grade.manual_score, grade.extra_credit
        )
        marks = marks if only is None else marks.where(grade.notebook_id.in_(list(found)))
        for key, cell, *scores in self._db.execute(marks.where(grade.cell_id.in_(self._graded))):
            found[key].marks[self._graded[cell]] = Mark(*scores)
        comments = select(comment.notebook_id, comment.cell_id, comment.manual_comment)
        graded_at = {place: name for name, place in self._comment_places.items()}
        for key, cell, text in self._db.execute(
            comments.where(comment.cell_id.in_(self._commented), comment.manual_comment != "")
        ):
            found[key].comments[graded_at.get(self._commented[cell], self._commented[cell])] = text
        entries = {student: found[key] for key, student, *_ in notebooks}
        for (student, name), marking in read_markings(self.book, self._lesson).items() if not only else ():
            if student in entries:
                entries[student].imported[name] = marking
                if name not in self._comment_places:
                    entries[student].comments[name] = marking.comment
        return entries


def _is_blank(cell: NotebookNode | None) -> bool:
    return bool(
        cell and utils.is_solution(cell) and cell.metadata.nbgrader.checksum == utils.compute_checksum(cell)
    )
