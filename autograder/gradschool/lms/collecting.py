"""Puts a download into submitted/."""

import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gradschool.errors import UserError
from gradschool.grading.classroom import Classroom
from gradschool.grading.deadlines import change_zone
from gradschool.grading.identity import identify
from gradschool.grading.ledger import Ledger, Receipt
from gradschool.grading.reading import Unreadable, parse, read_file
from gradschool.lms import canvas
from gradschool.lms.downloads import Unpacker
from gradschool.lms.people import People
from gradschool.lms.rosters import enrol, read_roster
from gradschool.lms.shelves import Shelf, receipt_for
from gradschool.lms.sorting import PLAIN, Parcel, Sorter


@dataclass
class Collection:
    system: str
    timezone: str
    # The students, by what became of their work.
    outcomes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    receipts: dict[str, Receipt] = field(default_factory=dict)
    unplaced: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    # Neither on a roster nor seen before: perhaps a known student under another name, or no student.
    strangers: list[str] = field(default_factory=list)
    in_old_zone: list[str] = field(default_factory=list)


def collect(
    classroom: Classroom, lesson: str, download: Path, roster: Path | None, timezone: str | None
) -> Collection:
    if classroom.path("submitted", ".", ".").resolve().is_relative_to(download.resolve()):
        raise UserError(f"{download} holds this class's own submitted/. Name the download itself.")
    ledger = Ledger.read(classroom.root)
    in_old_zone = change_zone(classroom, ledger, timezone, new_times=lesson)
    lines = read_roster(roster, lesson) if roster else []
    known = classroom.known_students()
    people = People(ledger, known)
    enrolled = people.admit([line.person for line in lines])
    times = {student: line.handed_in for student, line in zip(enrolled, lines, strict=True)}

    with tempfile.TemporaryDirectory() as scratch:
        unpacker = Unpacker(Path(scratch))
        sorter = Sorter(unpacker, lesson, list(classroom.blueprints), ledger.accounts.get(canvas.ISSUER, {}))
        parcels = sorter.parcels(download)
        result = Collection(sorter.system, ledger.timezone, unplaced=unpacker.skipped + sorter.unplaced)
        if not parcels:
            raise UserError("\n  ".join([f"{download} holds no student's work.", *result.unplaced[:10]]))
        _require_lesson(classroom, lesson, parcels, download)
        students = people.admit([parcel.person for parcel in parcels])
        if roster and not set(students) & set(enrolled):
            raise UserError(
                f"{roster} lists nobody in {download}, whose students include {students[0]}. "
                "Is it another assignment's sheet, or another class's? Nothing was collected."
            )
        result.in_old_zone = in_old_zone
        if known or enrolled or sorter.system == PLAIN:
            result.strangers = sorted(set(students) - {*known, *enrolled})
        receipts = ledger.lessons[lesson].receipts
        try:
            for student, parcel in zip(students, parcels, strict=True):
                shelf = Shelf(classroom, student, lesson)
                new = receipt_for(parcel, times.get(student), ledger.timezone)
                outcome, receipts[student] = shelf.receive(parcel, new, receipts.get(student))
                result.outcomes[outcome].append(student)
                result.receipts[student] = receipts[student]
        finally:
            ledger.write(classroom.root)
    enrol(classroom, enrolled)
    result.missing = [
        x for x in classroom.known_students() if not classroom.path("submitted", x, lesson).exists()
    ]
    return result


def _require_lesson(classroom: Classroom, lesson: str, parcels: list[Parcel], download: Path) -> None:
    """Another assignment's download would pass for a resubmission by the whole class."""
    votes: Counter[str] = Counter()
    for parcel in parcels:
        held = set()
        for name, path in parcel.files.items():
            with suppress(Unreadable):
                cells = parse(name, read_file(path)) if name.endswith(".ipynb") else []
                if blueprint := identify(cells, classroom.blueprints.values()):
                    held.add(blueprint.name)
        votes.update(held)
        if 2 * votes[lesson] >= len(parcels):
            return
    for other, count in votes.most_common(1):
        if count > votes[lesson]:
            raise UserError(
                f"{download} is work for {other}: {count} of its students handed that in, "
                f"and {votes[lesson]} handed in {lesson}. Nothing was collected."
            )
