"""All of a lesson's feedback in one zip, under the names by which an LMS gives each file to its student."""

import io
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from gradschool.classroom.class_state import ClassState, Receipt
from gradschool.classroom.student_status import StudentStatus
from gradschool.errors import UserError
from gradschool.files import write_whole
from gradschool.lms import canvas, moodle
from gradschool.reports.feedback import Feedback
from gradschool.reports.feedback_notebook import as_notebook, as_text
from gradschool.reports.feedback_pages import WrittenFeedback, as_page

# By which an earlier one is known, and may be replaced.
_COMMENT = b"gradschool feedback"
_TEXT_SUFFIXES = (".py", ".txt", ".md")


@dataclass
class FeedbackZip:
    files: dict[str, bytes | str] = field(default_factory=dict)
    # Students, by what the instructor should know about them.
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    warnings: list[str] = field(default_factory=list)


def _zipped(files: dict[str, bytes | str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = _COMMENT
        for name, content in files.items():
            archive.writestr(name, content.encode(errors="replace") if isinstance(content, str) else content)
    return buffer.getvalue()


def require_replaceable(path: Path) -> None:
    if path.suffix.lower() != ".zip":
        raise UserError(f"{path} is no name for a zip. End it in .zip.")
    if path.exists() and path.stat().st_size and not path.read_bytes().endswith(_COMMENT):
        raise UserError(f"{path} was not made by this command, so it was left alone. Name another file.")


def write_zip(path: Path, made: FeedbackZip) -> None:
    write_whole(path, _zipped(made.files))


def _final(written: WrittenFeedback, made: FeedbackZip) -> list[StudentStatus]:
    """Those who have something to be told. A page that would change once the marking is done waits."""
    found = [x for x in written.statuses if x.student in written.feedback]
    waiting = [x for x in found if x.entry and x.score is None]
    made.remarks["Not in the zip, since their work needs marking"] = [x.student for x in waiting]
    found = [x for x in found if not x.entry or x.score is not None]
    made.remarks["Their grade has a warning"] = [
        f"{x.student}: {' '.join(x.flags)}" for x in found if x.flags
    ]
    return found


def for_canvas(state: ClassState, lesson: str, written: WrittenFeedback) -> FeedbackZip:
    made, receipts = FeedbackZip(), state.lessons[lesson].receipts
    users = {student: user for user, student in state.accounts.get(canvas.ISSUER, {}).items()}
    if not any(x.upload for x in receipts.values()):
        raise UserError(
            f"No download from Canvas has been collected for {lesson}, and only that has the ids it needs."
        )
    for status in _final(written, made):
        student, receipt = status.student, receipts.get(status.student, Receipt(""))
        if student not in users or not receipt.upload:
            reason = "Not in the zip, since they uploaded no file to Canvas. Send them their page"
            if any(x in users and receipts.get(x, receipt).upload for x in status.partners):
                reason = "They get their partner's file only in a group assignment. Else send them their page"
            made.remarks[reason].append(student)
            continue
        suffix = Path(receipt.attachment_name).suffix.lower() if receipt.attachment else ".ipynb"
        if not receipt.attachment:
            made.warnings = [
                "An earlier gradschool collected some of this work, and did not note each upload's type. "
                "Those students get a notebook. If any uploaded a zip or a script, collect it again."
            ]
        if suffix not in (".ipynb", ".zip", ".html", ".htm", *_TEXT_SUFFIXES):
            made.remarks["They get plain text, which they have to rename to .txt"].append(
                f"{student}: {receipt.attachment_name}"
            )
            suffix = ".txt"
        name = canvas.feedback_name(student, users[student], receipt.attachment or receipt.upload, suffix)
        made.files[name] = _named_so(suffix, lesson, written.feedback[student])
    return made


def _named_so(suffix: str, lesson: str, feedback: Feedback) -> bytes | str:
    if suffix == ".zip":
        return _zipped({f"{lesson}-feedback.html": as_page(feedback)})
    return (as_notebook if suffix == ".ipynb" else as_text if suffix in _TEXT_SUFFIXES else as_page)(feedback)


def for_moodle(state: ClassState, lesson: str, written: WrittenFeedback) -> FeedbackZip:
    made, own = FeedbackZip(), state.lessons[lesson]
    # Without a worksheet, a group's id in the download cannot be told from a participant's.
    collected = {} if own.by_teams else state.accounts.get(moodle.issuer(lesson), {})
    participants = defaultdict(list)
    for participant, student in (collected | {x: y for x, y in own.participants.items() if y}).items():
        participants[student].append(participant)
    if not participants:
        raise UserError(
            f"Moodle's participants are not known for {lesson}. Give its grading worksheet as --sheet."
        )
    if not own.participants and not own.teams:
        made.warnings.append(
            "The ids are those in the download. If this assignment is handed in by teams, they are wrong: "
            "do not upload this zip, but make it again with --sheet WORKSHEET."
        )
    for student in (x.student for x in _final(written, made)):
        for participant in participants[student]:
            made.files[moodle.feedback_name(student, participant, lesson)] = as_page(
                written.feedback[student]
            )
        if not participants[student]:
            made.remarks["Not in the zip, since no participant is known for them. Give --sheet"].append(
                student
            )
    return made
