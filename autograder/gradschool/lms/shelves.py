"""Puts one student's work in place. What it replaces is moved to superseded/, never deleted."""

import hashlib
import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from nbgrader.utils import parse_utc

from gradschool.grading.classroom import Classroom, unused_path
from gradschool.grading.lateness import as_utc
from gradschool.grading.ledger import Receipt
from gradschool.grading.records import write_whole
from gradschool.lms.sorting import Parcel

NEW, RESUBMITTED, UNCHANGED, OLDER = "new", "resubmitted", "unchanged", "older than the work already here"
_TIME = "timestamp.txt"
_STALE = "The work has changed, but the worksheet gives its old time. Collect with a fresh worksheet."


def receipt_for(parcel: Parcel, in_sheet: datetime | None, timezone: str) -> Receipt:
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


class Shelf:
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
