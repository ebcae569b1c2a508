"""Puts a download into submitted/."""

import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gradschool.classroom.class_state import ClassState, Receipt
from gradschool.classroom.deadlines import change_zone
from gradschool.classroom.folder import Classroom
from gradschool.errors import UserError
from gradschool.lms import canvas
from gradschool.lms.downloads import Unpacker
from gradschool.lms.formats import Roster
from gradschool.lms.owners import Owners
from gradschool.lms.rosters import read_roster
from gradschool.lms.sorting import PLAIN, StudentUpload, UploadSorter
from gradschool.lms.submission_store import UNCHANGED, SubmissionStore, receipt_for
from gradschool.submission.identify_lesson import identify_lesson
from gradschool.submission.reading import Unreadable, parse, read_file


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
    new_students: list[str] = field(default_factory=list)
    # The same files as before, with another submission time.
    retimed: list[str] = field(default_factory=list)
    in_old_zone: list[str] = field(default_factory=list)
    skipped_rows: list[str] = field(default_factory=list)
    # The members of each; and those whom an earlier collection had given a team's work.
    teams: dict[str, list[str]] = field(default_factory=dict)
    mistaken: list[str] = field(default_factory=list)


def collect(
    classroom: Classroom, lesson: str, download: Path, roster: Path | None, timezone: str | None
) -> Collection:
    if classroom.path("submitted", ".", ".").resolve().is_relative_to(download.resolve()):
        raise UserError(f"{download} holds this class's own submitted/. Name the download itself.")
    state, known = classroom.state(), classroom.known_students()
    in_old_zone = change_zone(classroom, state, timezone, new_times=lesson)
    with tempfile.TemporaryDirectory() as scratch:
        unpacker = Unpacker(Path(scratch))
        sorter = UploadSorter(
            unpacker, lesson, list(classroom.masters), state.accounts.get(canvas.ISSUER, {})
        )
        uploads = sorter.uploads(download)
        result = Collection(sorter.system, state.timezone, unplaced=unpacker.skipped + sorter.unplaced)
        if not uploads:
            raise UserError("\n  ".join([f"{download} holds no student's work.", *result.unplaced[:10]]))
        _require_lesson(classroom, lesson, uploads, download)
        names = [upload.moodle_name for upload in uploads if upload.moodle_name]
        listed = read_roster(roster, lesson, names) if roster else Roster([])
        owners = Owners(state, lesson, known, listed.rows, uploads)
        if roster and not any(map(owners.rows_of, owners.folders)):
            raise UserError(
                f"{roster} lists nobody in {download}, whose students include {owners.folders[0]}. "
                "Is it another assignment's sheet, or another class's? Nothing was collected."
            )
        result.in_old_zone, result.skipped_rows = in_old_zone, listed.skipped
        result.teams = {x: state.lessons[lesson].teams[x] for x in owners.teams.values()}
        if known or owners.enrolled or sorter.system == PLAIN:
            result.new_students = sorted(set(owners.folders) - {*known, *owners.enrolled, *result.teams})
        _store(classroom, state, lesson, owners, uploads, result)
    classroom.enrol(owners.enrolled)
    state_of_lesson = state.lessons[lesson]
    accounted_for = {*state.teams, *(x for members in state_of_lesson.teams.values() for x in members)}
    result.missing = [
        x
        for x in classroom.known_students()
        if x not in accounted_for
        and not any(classroom.path("submitted", one, lesson).exists() for one in state_of_lesson.sharing(x))
    ]
    return result


def _store(
    classroom: Classroom,
    state: ClassState,
    lesson: str,
    owners: Owners,
    uploads: list[StudentUpload],
    result: Collection,
) -> None:
    """The receipts are written before any work is moved, so a kill cannot leave work that has none."""
    receipts, arrivals = state.lessons[lesson].receipts, []
    for folder, upload in zip(owners.folders, uploads, strict=True):
        handed_in = max(filter(None, (row.handed_in for row in owners.rows_of(folder))), default=None)
        store = SubmissionStore(classroom, folder, lesson)
        new = receipt_for(upload, handed_in, state.timezone)
        old_time = receipts[folder].time if folder in receipts else ""
        outcome, receipts[folder] = store.decide(upload, new, receipts.get(folder))
        if outcome == UNCHANGED and old_time and old_time != receipts[folder].time:
            result.retimed.append(folder)
        result.outcomes[outcome].append(folder)
        result.receipts[folder] = receipts[folder]
        arrivals += [(store, upload, receipts[folder])] * (receipts[folder] is new)
    for student in owners.mistaken:
        SubmissionStore(classroom, student, lesson).supersede()
        del receipts[student]
        result.mistaken.append(student)
    classroom.save_state(state)
    try:
        for store, upload, receipt in arrivals:
            store.place(upload, receipt)
    finally:
        classroom.save_state(state)


def _require_lesson(classroom: Classroom, lesson: str, uploads: list[StudentUpload], download: Path) -> None:
    """Another assignment's download would pass for a resubmission by the whole class."""
    votes: Counter[str] = Counter()
    for upload in uploads:
        held = set()
        for name, path in upload.files.items():
            with suppress(Unreadable):
                cells = parse(name, read_file(path)) if name.endswith(".ipynb") else []
                if master := identify_lesson(cells, classroom.masters.values()):
                    held.add(master.name)
        votes.update(held)
        if 2 * votes[lesson] >= len(uploads):
            return
    for other, count in votes.most_common(1):
        if count > votes[lesson]:
            raise UserError(
                f"{download} is work for {other}: {count} of its students handed that in, "
                f"and {votes[lesson]} handed in {lesson}. Nothing was collected."
            )
