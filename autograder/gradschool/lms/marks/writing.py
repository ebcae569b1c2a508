"""Writes the sheet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gradschool.classroom.folder import Classroom
from gradschool.classroom.marking import GradedAnswer, graded_answers
from gradschool.classroom.student_status import MISSING, StudentStatus, student_statuses
from gradschool.errors import DamagedFile, UserError
from gradschool.files import write_whole
from gradschool.lessons.catalog import match_exercise
from gradschool.lms.marks.reading import MarksReader
from gradschool.lms.marks.versions import Version
from gradschool.lms.people import folder_name
from gradschool.reports.csv_tables import Value, as_csv
from gradschool.reports.questions import question_of, rubric_of

# What a marker reads stands next to what they fill in.
_COLUMNS = ["student_id", "exercise", "answer", "mark", "max_mark", "comment", "marker", "notes"]
_COLUMNS += ["rubric", "question", "assignment", "version"]
# Excel takes 32,767 characters in a cell.
_LONGEST_ANSWER = 30_000
Row = tuple[StudentStatus, GradedAnswer]


@dataclass
class WrittenSheets:
    # For each file: its rows, and how many of them wait for a mark.
    counts: dict[Path, tuple[int, int]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


def write_sheets(
    classroom: Classroom, lesson: str, path: Path, markers: Sequence[str], exercises: Sequence[str]
) -> WrittenSheets:
    """With `markers`, the answers that wait for a mark are shared out among them, in a file each."""
    if path.suffix.lower() != ".csv":
        raise UserError(f"{path} is no name for a csv file. End it in .csv.")
    files = {x: path.with_stem(f"{path.stem}-{folder_name(x)}") for x in markers} or {"": path}
    if len({str(x).casefold() for x in files.values()}) < len(markers):
        raise UserError("Two of the markers have the same name. Name each once.")
    result, statuses = WrittenSheets(), student_statuses(classroom, lesson)
    rows = _rows(classroom, lesson, statuses, exercises, result.left_out)
    if markers and not exercises and not (rows := [row for row in rows if _waits(row[1])]):
        raise UserError(f"No answer in {lesson} waits for a mark. Leave out --markers to get them all.")
    for file in files.values():
        _require_nothing_to_lose(classroom, lesson, statuses, file)
    for number, (marker, file) in enumerate(files.items()):
        share = rows[number * len(rows) // len(files) : (number + 1) * len(rows) // len(files)]
        table = as_csv([_COLUMNS, *(_cells(classroom, *row, marker) for row in share)])
        # Excel reads UTF-8 only after a byte-order mark.
        write_whole(file, f"\ufeff{table}")
        result.counts[file] = len(share), sum(_waits(answer) for _, answer in share)
    return result


def _waits(answer: GradedAnswer) -> bool:
    return answer.scores.score is None or answer.outdated


def _rows(
    classroom: Classroom,
    lesson: str,
    statuses: list[StudentStatus],
    exercises: Sequence[str],
    left_out: list[str],
) -> list[Row]:
    master = classroom.masters[lesson]
    names = [match_exercise(x, [cell.name for cell in master.graded], lesson) for x in exercises]
    rows: list[Row] = []
    for status in {x.folder: x for x in statuses if x.status != MISSING}.values():
        try:
            answers = graded_answers(classroom, status) if status.entry else []
        except DamagedFile as error:
            left_out.append(f"{status.folder}: {error}")
            continue
        left_out += [f"{status.folder}: {' '.join(status.flags)}"] * (not answers)
        rows += [
            (status, x) for x in answers if (x.cell.name in names if names else not x.verdict or _waits(x))
        ]
    if not any(x.entry for x in statuses):
        raise UserError(f"Nothing has been graded for {lesson}. Run `gradschool grade` first.")
    if not rows and not left_out:
        raise UserError(f"{lesson} has no written answer. Name an exercise with --exercise.")
    return sorted(rows, key=lambda row: master.graded.index(row[1].cell))


def _require_nothing_to_lose(
    classroom: Classroom, lesson: str, statuses: list[StudentStatus], path: Path
) -> None:
    if not path.exists() or not path.stat().st_size:
        return
    reader = MarksReader(classroom, lesson, statuses)
    try:
        reader.read(path)
    except UserError:
        raise UserError(f"{path} is no sheet of marks, so it was left alone. Name another file.") from None
    if reader.changes or reader.problems:
        raise UserError(
            f"{path} holds marks or comments that are not in the gradebook, so it was left alone. "
            "Import it first, or name another file."
        )


def _cells(classroom: Classroom, status: StudentStatus, x: GradedAnswer, marker: str) -> list[Value]:
    master = classroom.masters[status.lesson]
    return [
        x.folder,
        x.cell.name,
        x.text[:_LONGEST_ANSWER],
        None if x.outdated else x.marking.mark,
        x.cell.points,
        x.marking.comment,
        marker or x.marking.marker,
        " ".join(_notes(status, x)),
        rubric_of(master, x.cell).replace("**", ""),
        question_of(master, x.cell),
        status.lesson,
        str(Version.of(x)),
    ]


def _notes(status: StudentStatus, x: GradedAnswer) -> list[str]:
    notes = [text for text in status.flags + status.notes if f"`{x.cell.name}`" in text]
    if x.outdated:
        notes = [f"It had a mark of {x.marking.mark:g}, but the answer has changed since. Mark it again."]
    elif x.is_blank and not _waits(x) and x.marking.mark is None:
        notes.append("It is blank, and has 0 already.")
    if x.verdict:
        notes.append(f"Its test gives {x.scores.auto or 0:g}: {x.verdict.message} A mark needs a comment.")
    elif x.pictures:
        notes.append("It has a picture, which formgrader shows.")
    if len(x.text) > _LONGEST_ANSWER:
        notes.append("It is too long for a cell. Read the rest in formgrader.")
    if status.partners:
        notes.append(f"It counts for {', '.join(sorted([status.student, *status.partners]))}.")
    return notes
