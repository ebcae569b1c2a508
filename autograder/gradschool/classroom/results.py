"""Stores and reads one student's result: the graded notebook, the gradebook's scores and the record.

`gradschool grade` and nbgrader's own Autograde both store through here.
"""

import json
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from nbformat import NotebookNode
from nbformat.v4.rwbase import rejoin_lines
from nbgrader import utils

from gradschool.cells import fingerprint
from gradschool.classroom.folder import Classroom
from gradschool.classroom.gradebook import GradebookEntry, LessonGradebook
from gradschool.classroom.grading_record import GradingRecord, OutdatedMark, read_record, write_record
from gradschool.errors import DamagedFile
from gradschool.files import write_whole
from gradschool.sandbox.verdicts import verdict_of
from gradschool.submission.student_files import EXCHANGE_FILES, Submission
from gradschool.verdict import Verdict

_AGAIN = "`gradschool grade` makes it again."


class StoredResult:
    def __init__(self, classroom: Classroom, student: str, lesson: str) -> None:
        self.folder = classroom.path("autograded", student, lesson)
        self._master, self._path = classroom.masters[lesson], self.folder / f"{lesson}.ipynb"

    def record(self) -> GradingRecord | None:
        """Raises DamagedFile."""
        return read_record(self.folder)

    def cells(self, work: str = "") -> dict[str, NotebookNode]:
        """The graded notebook's, by `grade_id`. Raises DamagedFile, also if it was made from other `work`."""
        try:
            # nbformat's own reader copies everything twice, which takes longer than all that follows.
            notebook = rejoin_lines(json.loads(self._path.read_bytes(), object_hook=NotebookNode))
            cells = {x.metadata.nbgrader.grade_id: x for x in notebook.cells if "nbgrader" in x.metadata}
            made_from = notebook.metadata.get("gradschool", {}).get("work", work)
        except FileNotFoundError:
            raise DamagedFile(self._path, "it is missing", _AGAIN) from None
        except (ValueError, AttributeError, KeyError, TypeError):
            raise DamagedFile(self._path, "it is not a notebook", _AGAIN) from None
        if work and made_from != work:
            raise DamagedFile(self._path, "it is from another grading", _AGAIN)
        return cells

    def save(
        self,
        book: LessonGradebook,
        entry: GradebookEntry | None,
        submission: Submission,
        record: GradingRecord,
        notebook: NotebookNode | None,
    ) -> None:
        """With no `notebook`, the scores are withdrawn. The earlier notebook and all marks stay."""
        old = None
        with suppress(DamagedFile):
            old = self.record()
        outdated = old.outdated if old else {}
        if notebook and entry:
            outdated = self._outdated_marks(entry, outdated, notebook)
        # If this is cut short, the record says so, and the next run starts this student again.
        interrupted = "Grading was interrupted. Run `gradschool grade` again."
        write_record(self.folder, GradingRecord("", "", "", unreadable=interrupted, outdated=outdated))
        timestamp, doubts = _timestamp(submission)
        if notebook:
            notebook.metadata.gradschool = {**notebook.metadata.gradschool, "work": record.work}
            write_whole(self._path, json.dumps(notebook))
        for name in EXCHANGE_FILES:
            text = submission.exchange_file(name) if timestamp or name != "timestamp.txt" else ""
            if text:
                write_whole(self.folder / name, text)
            else:
                (self.folder / name).unlink(missing_ok=True)
        scores = book.save(submission.student, notebook, timestamp)
        stored = replace(record, flags=record.flags + doubts, outdated=outdated)
        write_record(self.folder, replace(stored, scores=scores, timestamp=timestamp))

    def _outdated_marks(
        self, entry: GradebookEntry, known: dict[str, OutdatedMark], notebook: NotebookNode
    ) -> dict[str, OutdatedMark]:
        """A mark was given for the answer that formgrader showed, which is in the earlier notebook."""
        marks = {name: x.manual for name, x in entry.marks.items() if x.manual is not None}
        if not marks:
            return {}
        try:
            before = self.fingerprints(self.cells())
        except DamagedFile:
            before = {}
        now = self.fingerprints(
            {x.metadata.nbgrader.grade_id: x for x in notebook.cells if "nbgrader" in x.metadata}
        )
        given = {
            name: known[name]
            if name in known and known[name].mark == mark
            else OutdatedMark(mark, before.get(name, ""))
            for name, mark in marks.items()
        }
        return {name: x for name, x in given.items() if name in now and x.seen != now[name]}

    def fingerprints(self, cells: dict[str, NotebookNode]) -> dict[str, str]:
        found = {}
        for graded in (x for x in self._master.graded if x.id in cells and not utils.is_task(x.node)):
            cell, answer = cells[graded.id], self._master.answer_of.get(graded, graded)
            text = cells[answer.id].source if answer and answer.id in cells else ""
            verdict = verdict_of(graded, cell.outputs) if graded in self._master.answer_of else None
            found[graded.id] = marked_fingerprint(text, verdict)
        return found


def marked_fingerprint(answer: str, verdict: Verdict | None) -> str:
    """Of what a mark is for: an answer, and for a test also whether it passed."""
    return fingerprint(f"{verdict.mark if verdict else ''}\n{answer}")


def agrees_with(record: GradingRecord, entry: GradebookEntry | None) -> bool:
    """Whether the gradebook still holds what this grading put there."""
    if entry is None or record.scores is None:
        return entry is not None
    return (record.scores, record.timestamp) == (
        {x: mark.auto for x, mark in entry.marks.items()},
        entry.timestamp,
    )


def _timestamp(submission: Submission) -> tuple[datetime | None, list[str]]:
    text = submission.exchange_file("timestamp.txt").strip()
    try:
        moment = utils.parse_utc(text or None)
    except (ValueError, OverflowError):
        return None, ["timestamp.txt is not a date, so no late penalty was applied."]
    # Written by hand, it may be a local time, or have the day before the month.
    if moment and not re.fullmatch(r"\d{4}-\d\d-\d\d.\d\d:[\d:.]+ ?(UTC|Z|[+-]\d\d:\d\d)", text):
        return moment, [f"timestamp.txt was read as {moment:%Y-%m-%d %H:%M} UTC. Check its zone."]
    return moment, []
