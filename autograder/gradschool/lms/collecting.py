"""Puts a download into submitted/. What it replaces is moved to superseded/, never deleted."""

import hashlib
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from nbgrader.utils import parse_utc

from gradschool.errors import UserError
from gradschool.grading.classroom import Classroom, unused_path
from gradschool.grading.deadlines import change_zone
from gradschool.grading.identity import identify
from gradschool.grading.lateness import as_utc
from gradschool.grading.ledger import Ledger, Receipt
from gradschool.grading.reading import Unreadable, parse, read_file
from gradschool.grading.records import write_whole
from gradschool.lms import canvas
from gradschool.lms.downloads import Unpacker
from gradschool.lms.people import People
from gradschool.lms.rosters import enrol, read_roster
from gradschool.lms.sorting import PLAIN, Parcel, Sorter

NEW, RESUBMITTED, UNCHANGED, OLDER = "new", "resubmitted", "unchanged", "older than the work already here"
_TIME = "timestamp.txt"
_STALE = "The work has changed, but the worksheet gives its old time. Collect with a fresh worksheet."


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
                shelf = _Shelf(classroom, student, lesson)
                new = _receipt_for(parcel, times.get(student), ledger.timezone)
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


def _receipt_for(parcel: Parcel, in_sheet: datetime | None, timezone: str) -> Receipt:
    moment = in_sheet or parcel.stamp
    utc = as_utc(moment, timezone) if moment else None
    if not utc and _TIME in parcel.files:
        # Only to tell which version is older. Grading reports one that cannot be read.
        with suppress(ValueError, OverflowError):
            utc = parse_utc(parcel.files[_TIME].read_text("utf-8-sig").strip())
    time = f"{utc:%Y-%m-%d %H:%M:%S.%f} UTC" if utc else ""
    return Receipt(
        _digest(parcel.files), [], time, parcel.upload, parcel.late, parcel.problems, bool(in_sheet)
    )


def _digest(files: dict[str, Path]) -> str:
    contents = sorted((name, hashlib.sha256(path.read_bytes()).hexdigest()) for name, path in files.items())
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


class _Shelf:
    """One student's folders for one lesson."""

    def __init__(self, classroom: Classroom, student: str, lesson: str) -> None:
        self._folder = classroom.path("submitted", student, lesson)
        self._attic = classroom.root / "superseded" / student / lesson

    def receive(self, parcel: Parcel, new: Receipt, old: Receipt | None) -> tuple[str, Receipt]:
        if not self._folder.exists():
            outcome = NEW
        elif old and old.digest == new.digest:
            return UNCHANGED, self._with_news(old, new)
        elif not parcel.files:
            # A comment typed into the LMS does not take the place of a notebook.
            return UNCHANGED, old or Receipt("")
        elif old and _is_older(new, old):
            if new.digest not in old.others:
                _write(parcel.files, self._place_in_attic())
                old.others.append(new.digest)
            return OLDER, old
        else:
            outcome = RESUBMITTED
            if old and new.from_sheet and new.time == old.time:
                new.problems.append(_STALE)
        new.others = [*old.others, old.digest] if old else []
        if parcel.earlier:
            _write(parcel.earlier, self._place_in_attic())
        # Hidden, and so not graded, until it is whole.
        draft = self._folder.with_name(f".{self._folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        _write(parcel.files, draft)
        if new.time and (new.from_sheet or _TIME not in parcel.files):
            write_whole(draft / _TIME, new.time)
        if self._folder.exists():
            shutil.move(self._folder, self._place_in_attic())
        draft.rename(self._folder)
        return outcome, new

    def _with_news(self, old: Receipt, new: Receipt) -> Receipt:
        """The files are left as they are, since the instructor may have mended them."""
        if new.time and new.time != old.time and (new.from_sheet or not old.from_sheet):
            write_whole(self._folder / _TIME, new.time)
            old.time, old.problems = new.time, new.problems
        old.from_sheet |= new.from_sheet
        if new.upload >= old.upload:
            old.upload, old.late = new.upload, new.late
        return old

    def _place_in_attic(self) -> Path:
        self._attic.mkdir(parents=True, exist_ok=True)
        return unused_path(self._attic / "version")


def _is_older(new: Receipt, old: Receipt) -> bool:
    if new.upload and old.upload and new.upload != old.upload:
        return new.upload < old.upload
    if new.time and old.time and new.time != old.time:
        return new.time < old.time
    return new.digest in old.others


def _write(files: dict[str, Path], folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
