"""Puts one student's work in place. What it replaces is moved to superseded/, never deleted."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from nbgrader.utils import parse_utc

from gradschool.classroom.class_state import Receipt
from gradschool.classroom.folder import Classroom
from gradschool.classroom.lateness import as_utc
from gradschool.files import unused_path, write_whole
from gradschool.lms.sorting import StudentUpload

NEW, RESUBMITTED, UNCHANGED, OLDER = "new", "resubmitted", "unchanged", "older than the work already here"
_TIME = "timestamp.txt"
_STALE = "The work has changed, but the worksheet gives its old time. Collect with a fresh worksheet."


def receipt_for(upload: StudentUpload, in_sheet: datetime | None, timezone: str) -> Receipt:
    moment = in_sheet or upload.stamp
    utc = as_utc(moment, timezone) if moment else None
    if not utc and _TIME in upload.files:
        # Only to tell which version is older. Grading reports one that cannot be read.
        with suppress(ValueError, OverflowError):
            utc = parse_utc(upload.files[_TIME].read_text("utf-8-sig").strip())
    time = f"{utc:%Y-%m-%d %H:%M:%S.%f} UTC" if utc else ""
    about = upload.upload_id, upload.late, upload.problems, bool(in_sheet), upload.moodle_name, upload.typed
    return Receipt(_digest(upload.files), [], time, *about, True, *upload.attachment)


def _digest(files: dict[str, Path]) -> str:
    contents = sorted((name, hashlib.sha256(path.read_bytes()).hexdigest()) for name, path in files.items())
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


class SubmissionStore:
    """One student's folders for one lesson."""

    def __init__(self, classroom: Classroom, student: str, lesson: str) -> None:
        self._folder = classroom.path("submitted", student, lesson)
        self._superseded = classroom.root / "superseded" / student / lesson

    def decide(self, upload: StudentUpload, new: Receipt, old: Receipt | None) -> tuple[str, Receipt]:
        """What becomes of the upload, and the receipt that then stands. If that is `new`, `place` it."""
        present = self._folder.exists()
        if present and old and old.placed and old.digest == new.digest:
            return UNCHANGED, self._updated(old, new)
        if present and not upload.files:
            # A comment typed into the LMS does not take the place of a notebook.
            return UNCHANGED, replace(old or Receipt(""), typed=new.typed or bool(old and old.typed))
        if old and (present or not old.placed) and old.digest != new.digest and _is_older(new, old):
            if new.digest not in old.others:
                _write(upload.files, self._new_superseded_folder())
                old.others.append(new.digest)
            return OLDER, old
        if present and old and old.digest != new.digest and new.from_sheet and new.time == old.time:
            new.problems.append(_STALE)
        new.others = [x for x in (*old.others, old.digest) if x != new.digest] if old else []
        new.placed = False
        return RESUBMITTED if present else NEW, new

    def place(self, upload: StudentUpload, receipt: Receipt) -> None:
        if upload.earlier:
            _write(upload.earlier, self._new_superseded_folder())
        # Hidden, and so not graded, until it is whole.
        draft = self._folder.with_name(f".{self._folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        _write(upload.files, draft)
        if receipt.time and (receipt.from_sheet or _TIME not in upload.files):
            write_whole(draft / _TIME, receipt.time)
        self.supersede()
        draft.rename(self._folder)
        receipt.placed = True

    def supersede(self) -> None:
        if self._folder.exists():
            shutil.move(self._folder, self._new_superseded_folder())

    def _updated(self, old: Receipt, new: Receipt) -> Receipt:
        """The files are left as they are, since the instructor may have mended them."""
        if new.time and new.time != old.time and (new.from_sheet or not old.from_sheet):
            write_whole(self._folder / _TIME, new.time)
            old.time, old.problems = new.time, new.problems
        old.from_sheet |= new.from_sheet
        old.name, old.typed = new.name, new.typed
        if new.upload >= old.upload:
            old.upload, old.late = new.upload, new.late
            old.attachment, old.attachment_name = new.attachment, new.attachment_name
        return old

    def _new_superseded_folder(self) -> Path:
        self._superseded.mkdir(parents=True, exist_ok=True)
        return unused_path(self._superseded / "version")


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
