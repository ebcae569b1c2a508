"""Feedback as a self-contained page, in the folder from which nbgrader's exchange hands it out."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

from markupsafe import Markup

from gradschool.card import verdict_html
from gradschool.classroom.folder import Classroom
from gradschool.classroom.student_status import MISSING, StudentStatus, student_statuses
from gradschool.errors import DamagedFile
from gradschool.files import write_whole
from gradschool.reports.feedback import Feedback, Item, feedback_for, has_feedback
from gradschool.reports.pages import template


@dataclass
class WrittenFeedback:
    statuses: list[StudentStatus]
    # By student.
    feedback: dict[str, Feedback] = field(default_factory=dict)
    # Why each of these has none.
    waiting: list[str] = field(default_factory=list)


def as_page(feedback: Feedback) -> str:
    return template("feedback.html").render(feedback=feedback, card=_card, pictures=_pictures)


def _pictures(item: Item) -> Markup:
    return Markup("".join(f'<div class="picture" tabindex="0">{x}</div>' for x in item.pictures))


def _card(item: Item) -> Markup:
    return Markup(verdict_html(item.verdict, _pictures(item)) if item.verdict else "")


def _page_path(classroom: Classroom, status: StudentStatus) -> Path:
    return classroom.path("feedback", status.student, status.lesson) / f"{status.lesson}.html"


def write_pages(classroom: Classroom, lesson: str) -> WrittenFeedback:
    result, timezone = WrittenFeedback(student_statuses(classroom, lesson)), classroom.state().timezone
    for status in result.statuses:
        # An earlier page would be handed out as the present one.
        _page_path(classroom, status).unlink(missing_ok=True)
        try:
            if has_feedback(status):
                feedback = result.feedback[status.student] = feedback_for(classroom, status, timezone)
                write_page(classroom, status, feedback)
            elif status.status != MISSING:
                result.waiting.append(f"{status.student}: {' '.join(status.flags)}")
        except DamagedFile as error:
            result.waiting.append(f"{status.student}: {error}")
    return result


def write_page(classroom: Classroom, status: StudentStatus, feedback: Feedback) -> None:
    page = _page_path(classroom, status)
    write_whole(page, as_page(feedback))
    # The exchange gives a page to whoever knows the secret. It stops at the first student who has none.
    graded = classroom.path("autograded", status.student, status.lesson)
    for name, stand_in in (("timestamp.txt", ""), ("submission_secret.txt", secrets.token_hex())):
        own = graded / name
        write_whole(page.with_name(name), own.read_text("utf-8") if own.is_file() else stand_in)
