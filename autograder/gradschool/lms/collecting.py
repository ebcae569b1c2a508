"""Puts a download into submitted/. What it replaces is moved to superseded/, never deleted."""

import hashlib
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from gradschool.errors import UserError
from gradschool.grading.classroom import Classroom, unused_path
from gradschool.grading.lateness import as_utc, zone
from gradschool.grading.ledger import Ledger, Receipt
from gradschool.grading.records import write_whole
from gradschool.lms import canvas
from gradschool.lms.downloads import Unpacker
from gradschool.lms.people import People
from gradschool.lms.rosters import enrol, read_roster
from gradschool.lms.sorting import Parcel, Sorter

NEW, RESUBMITTED, UNCHANGED, OLDER = "new", "resubmitted", "unchanged", "older than the work already here"
_TIME = "timestamp.txt"


@dataclass
class Collection:
    system: str
    timezone: str
    # The students, by what became of their work.
    outcomes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    receipts: dict[str, Receipt] = field(default_factory=dict)
    unplaced: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


def collect(
    classroom: Classroom, lesson: str, download: Path, roster: Path | None, timezone: str | None
) -> Collection:
    if classroom.path("submitted", ".", ".").resolve().is_relative_to(download.resolve()):
        raise UserError(f"{download} holds this class's own submitted/. Name the download itself.")
    ledger = Ledger.read(classroom.root)
    ledger.timezone = timezone or ledger.timezone
    zone(ledger.timezone)
    lines = read_roster(roster, lesson) if roster else []
    people = People(ledger, classroom.known_students())
    enrolled = people.admit([line.person for line in lines])
    times = {student: line.handed_in for student, line in zip(enrolled, lines, strict=True)}

    with tempfile.TemporaryDirectory() as scratch:
        unpacker = Unpacker(Path(scratch))
        sorter = Sorter(unpacker, lesson, list(classroom.blueprints), ledger.accounts.get(canvas.ISSUER, {}))
        parcels = sorter.parcels(download)
        result = Collection(sorter.system, ledger.timezone, unplaced=unpacker.skipped + sorter.unplaced)
        if not parcels:
            raise UserError("\n  ".join([f"{download} holds no student's work.", *result.unplaced[:10]]))
        students = people.admit([parcel.person for parcel in parcels])
        if any(times.values()) and not set(students) & set(enrolled):
            raise UserError(f"{roster} lists nobody in {download}. Is it another assignment's worksheet?")
        receipts = ledger.lessons[lesson].receipts
        try:
            for student, parcel in zip(students, parcels, strict=True):
                shelf = _Shelf(classroom, student, lesson)
                time = _as_timestamp(times.get(student) or parcel.stamp, ledger.timezone)
                outcome, receipts[student] = shelf.receive(parcel, time, receipts.get(student))
                result.outcomes[outcome].append(student)
                result.receipts[student] = receipts[student]
        finally:
            ledger.write(classroom.root)
    enrol(classroom, enrolled)
    result.missing = [
        x for x in classroom.known_students() if not classroom.path("submitted", x, lesson).exists()
    ]
    return result


def _as_timestamp(moment: datetime | None, timezone: str) -> str:
    return f"{as_utc(moment, timezone):%Y-%m-%d %H:%M:%S.%f} UTC" if moment else ""


def _digest(files: dict[str, Path]) -> str:
    contents = sorted((name, hashlib.sha256(path.read_bytes()).hexdigest()) for name, path in files.items())
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


class _Shelf:
    """One student's folders for one lesson."""

    def __init__(self, classroom: Classroom, student: str, lesson: str) -> None:
        self._folder = classroom.path("submitted", student, lesson)
        self._attic = classroom.root / "superseded" / student / lesson

    def receive(self, parcel: Parcel, time: str, old: Receipt | None) -> tuple[str, Receipt]:
        new = Receipt(_digest(parcel.files), [], time, parcel.upload, parcel.late, parcel.problems)
        if not self._folder.exists():
            outcome = NEW
        elif old and old.digest == new.digest:
            return UNCHANGED, self._with_news(old, new)
        elif old and _is_older(new, old):
            if new.digest not in old.others:
                _write(parcel.files, self._place_in_attic())
                old.others.append(new.digest)
            return OLDER, old
        else:
            outcome = RESUBMITTED
        new.others = [*old.others, old.digest] if old else []
        if parcel.earlier:
            _write(parcel.earlier, self._place_in_attic())
        # Hidden, and so not graded, until it is whole.
        draft = self._folder.with_name(f".{self._folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        _write(parcel.files, draft)
        if time:
            write_whole(draft / _TIME, time)
        if self._folder.exists():
            shutil.move(self._folder, self._place_in_attic())
        draft.rename(self._folder)
        return outcome, new

    def _with_news(self, old: Receipt, new: Receipt) -> Receipt:
        """The files are left as they are, since the instructor may have mended them."""
        if new.time and new.time != old.time:
            write_whole(self._folder / _TIME, new.time)
            old.time = new.time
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
