"""`gradschool grade`: the progress bar and the summary."""

import re
from collections import Counter
from pathlib import Path
from statistics import median

from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from gradschool.environment import usable_cores
from gradschool.errors import UserError
from gradschool.grading import limits
from gradschool.grading.batch import GRADER_FAILED, Batch
from gradschool.grading.classroom import Classroom
from gradschool.grading.gradebook import LessonBook
from gradschool.grading.standings import MISSING, Standing, standings
from gradschool.grading.workers import Workers

_MOST_LISTED = 30


def grade_class(
    lesson: str | None, jobs: int | None, device: str, timeout: float, *, force: bool, sandbox: bool
) -> bool:
    """Returns whether the grader itself worked for everyone."""
    classroom = Classroom.containing(Path.cwd())
    try:
        lock = FileLock(classroom.root / ".grading.lock").acquire(timeout=0)
    except Timeout:
        raise UserError("Another `gradschool grade` is running in this class folder.") from None
    rows: list[Standing] = []
    with (
        lock,
        Workers(device, classroom.secrets() if sandbox else None) as workers,
        classroom.gradebook() as book,
    ):
        workers.warm_up()
        jobs = jobs or (usable_cores() if workers.device == "cpu" else limits.SUBMISSIONS_ON_A_GPU)
        for name in [classroom.lesson(lesson)] if lesson else classroom.blueprints:
            lesson_book = LessonBook(book, classroom, name)
            batch = Batch(classroom, lesson_book, name, workers, timeout)
            graded = _grade_with_progress(batch, name, jobs, force)
            if graded or batch.unchanged:
                lesson_book.apply_late_policy()
                rows += (found := standings(classroom, book, name))
                print(f"{name}: {graded} graded now, {batch.unchanged} unchanged.")
                _summarise(found)
    _report_unplaced(classroom, rows, every_lesson=lesson is None)
    return not any(flag.startswith(GRADER_FAILED) for row in rows for flag in row.flags)


def _grade_with_progress(batch: Batch, name: str, jobs: int, force: bool) -> int:
    students, had_work = batch.pending(force=force), []
    if students:
        console = Console(stderr=True)
        columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task(name, total=len(students))
            for found in batch.grade(students, jobs):
                had_work.append(found)
                progress.advance(task)
    if any(had_work) and (failing := batch.failing_in_master()):
        print(f"Warning: {name}'s own solution does not pass {', '.join(failing)}. Look in source/.")
    return sum(had_work)


def _printable(text: str) -> str:
    """File names come from students, and a terminal obeys control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text)


def _summarise(rows: list[Standing]) -> None:
    if scores := [row.auto_score for row in rows if row.auto_score is not None]:
        low, middle, high = min(scores), median(scores), max(scores)
        print(f"  Autograded points: lowest {low:g}, median {middle:g}, highest {high:g}.")
    counts = Counter(row.status.replace("_", " ") for row in rows)
    print(f"  Status: {', '.join(f'{count} {status}' for status, count in sorted(counts.items()))}.")
    if repaired := sum(bool(row.notes) for row in rows):
        print(f"  With notes, in formgrader and the export: {repaired}.")
    if flagged := [row for row in rows if row.flags]:
        print("  Need a look:")
        for row in flagged[:_MOST_LISTED]:
            print(_printable(f"    {row.student}: {' '.join(row.flags)}"))
        if len(flagged) > _MOST_LISTED:
            print(f"    and {len(flagged) - _MOST_LISTED} more, listed in the export.")


def _report_unplaced(classroom: Classroom, rows: list[Standing], *, every_lesson: bool) -> None:
    for path in classroom.loose_files():
        print(_printable(f"Not graded: submitted/{path.name} is in no student's folder."))
    placed = {row.student for row in rows if row.status != MISSING}
    for student in classroom.students() if every_lesson else []:
        if student not in placed:
            print(_printable(f"Not graded: submitted/{student} holds no notebook of any lesson."))
    if not rows:
        print("There is nothing to grade. Put each student's work in submitted/STUDENT/LESSON/.")
