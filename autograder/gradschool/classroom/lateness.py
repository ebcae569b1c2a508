"""Times as an instructor gives them, and the penalty for each day late."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from nbgrader.plugins import LateSubmissionPlugin

from gradschool.classroom.class_state import read_state
from gradschool.classroom.late_policy import read_policy
from gradschool.errors import UserError

_SECONDS_A_DAY = 24 * 60 * 60


def zone(name: str) -> tzinfo | None:
    """None is the machine's own."""
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise UserError(f"{name!r} is not a time zone. Name one like Europe/Berlin, or UTC.") from None


def as_utc(moment: datetime, zone_name: str) -> datetime:
    """Without a zone, as nbgrader keeps it. A time that names none is taken to be in `zone_name`."""
    return moment.replace(tzinfo=moment.tzinfo or zone(zone_name)).astimezone(UTC).replace(tzinfo=None)


def shown(utc: datetime, zone_name: str) -> str:
    return f"{utc.replace(tzinfo=UTC).astimezone(zone(zone_name)):%a %Y-%m-%d %H:%M %Z}"


def deadline(text: str, zone_name: str) -> datetime:
    """In UTC. A date alone lasts to its end, and so does a minute."""
    try:
        moment = datetime.fromisoformat(text.strip())
        if len(text.strip()) <= len("2027-01-15"):
            moment = datetime.combine(moment, time(23, 59))
        return as_utc(moment.replace(second=moment.second or 59), zone_name)
    except (ValueError, OverflowError):
        raise UserError(f'{text!r} is not a date like 2027-01-15 or "2027-01-15 18:00".') from None


def days_begun(seconds: float) -> int:
    return math.ceil(seconds / _SECONDS_A_DAY)


@dataclass(frozen=True)
class Lateness:
    """What a penalty was worked out from. Times are in UTC."""

    due: datetime
    extension: timedelta
    handed_in: datetime
    # 0 where the penalty is one of nbgrader's own settings.
    percent_a_day: float

    @property
    def seconds(self) -> float:
        return (self.handed_in - self.due - self.extension).total_seconds()


class PerDayPenalty(LateSubmissionPlugin):
    """Takes a share of the lesson's points for each day begun. Where none is set, nbgrader's own applies."""

    def late_submission_penalty(
        self, student_id: str, score: float, total_seconds_late: float
    ) -> float | None:
        step = self.parent
        state = read_state(Path(self.config.CourseDirectory.root)).lessons[step.assignment_id]
        if not (percent := read_policy(step.gradebook, step.assignment_id, state).percent_a_day):
            return super().late_submission_penalty(student_id, score, total_seconds_late)
        points = step.gradebook.find_notebook(step.notebook_id, step.assignment_id).max_score
        return round(days_begun(total_seconds_late) * points * percent / 100, 4)
