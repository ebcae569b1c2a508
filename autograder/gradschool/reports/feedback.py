"""What a student is told. It is made from verdicts and marks, and holds no test."""

from dataclasses import dataclass, field
from datetime import timedelta

from gradschool.classroom.folder import Classroom
from gradschool.classroom.lateness import days_begun, shown
from gradschool.classroom.marking import GradedAnswer, graded_answers
from gradschool.classroom.student_status import UNREADABLE, StudentStatus
from gradschool.problems.problem_sets import statements_for
from gradschool.reports.questions import question_of
from gradschool.text import as_number
from gradschool.verdict import Verdict


@dataclass(frozen=True)
class Item:
    title: str
    # "2 / 3"
    score: str
    has_full_points: bool
    # As Markdown: a written question, or the problem that this student had in a problem set.
    question: str
    is_written: bool
    answer: str
    verdict: Verdict | None
    pictures: list[str]
    # Why the score is what it is, where the verdict does not say.
    remarks: list[str]
    comment: str
    marker: str

    @property
    def comment_heading(self) -> str:
        return f"From your marker ({self.marker}):" if self.marker else "From your marker:"


@dataclass(frozen=True)
class Feedback:
    title: str
    headline: str
    remarks: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)


def has_feedback(status: StudentStatus) -> bool:
    return bool(status.entry) or status.status == UNREADABLE


def feedback_for(classroom: Classroom, status: StudentStatus, timezone: str) -> Feedback:
    """Raises DamagedFile."""
    title, no_score = f"{status.lesson}: feedback for {status.student}", "Your work has no score yet."
    if status.status == UNREADABLE:
        return Feedback(title, no_score, [*status.flags, "Please get in touch with your instructor."])
    if status.held or not status.entry:
        return Feedback(title, no_score, ["Your instructor has to look at it first."])
    master, remarks = classroom.masters[status.lesson], []
    if status.score is None:
        so_far = status.entry.score - status.entry.late_penalty
        headline = f"{as_number(so_far)} points so far, of {status.max_score:g}."
        remarks.append("Some of your work has not been marked yet.")
    else:
        headline = f"{as_number(status.score)} of {status.max_score:g} points."
    if status.partners:
        remarks.append(f"This is the work that you did with {' and '.join(status.partners)}.")
    remarks += _how_late(status, timezone)
    if status.login:
        remarks.append(f"These are the problems of the login “{status.login}”.")
    problems, items = statements_for(master.sources, status.login), []
    for number, x in enumerate(graded_answers(classroom, status), start=1):
        name, score = x.cell.name, x.scores.score
        items.append(
            Item(
                f"{number} · {master.titles[name]}" if name in master.titles else name,
                f"{'not marked yet' if score is None else as_number(score)} / {x.cell.points:g}",
                score is not None and score >= x.cell.points,
                problems.get(name) or question_of(master, x.cell),
                not x.cell.is_code,
                x.text,
                x.verdict and x.verdict.for_a_class(),
                [] if x.verdict and x.verdict.hidden else x.pictures,
                _how_scored(x),
                x.marking.comment,
                x.marking.marker or "",
            )
        )
    return Feedback(title, headline, remarks, items)


def summary_of(classroom: Classroom, status: StudentStatus) -> str:
    """A sentence or two for an LMS's comment box. It is ASCII, and has no text but ours."""
    assert status.entry and status.score is not None
    graded, marks = classroom.masters[status.lesson].graded, status.entry.marks
    short = [str(n) for n, x in enumerate(graded, start=1) if (marks[x.id].score or 0) < x.points]
    parts = [f"{as_number(status.score)} of {status.max_score:g} points."]
    parts += [f"Points were lost in exercise{'s' * (len(short) > 1)} {', '.join(short)}."] * bool(short)
    parts += [f"Late penalty: {_counted(status.entry.late_penalty, 'point')}."] * bool(
        status.entry.late_penalty
    )
    return " ".join(parts)


def _counted(amount: float, unit: str) -> str:
    return f"{as_number(amount)} {unit}{'s' * (amount != 1)}"


def _how_scored(x: GradedAnswer) -> list[str]:
    auto, mark, remarks = x.scores.auto, x.scores.manual, []
    if x.is_blank:
        remarks.append("This answer was left blank." if auto == 0 else "")
    elif x.verdict and mark is not None and auto is not None and mark != auto:
        remarks.append(
            f"A marker changed this score by hand, from {auto:g} to {mark:g}. The tests' result is below."
        )
    if x.outdated:
        remarks.append("This mark was given for an earlier version of your answer.")
    if x.scores.extra_credit:
        remarks.append(f"It includes {_counted(x.scores.extra_credit, 'point')} of extra credit.")
    return list(filter(None, remarks))


def _how_late(status: StudentStatus, timezone: str) -> list[str]:
    late, entry = status.lateness, status.entry
    if not (late and entry and entry.late_penalty):
        return []
    due = f"The work was due {shown(late.due, timezone)}"
    if late.extension:
        days = _counted(late.extension / timedelta(days=1), "day")
        due += f", and your extension of {days} made that {shown(late.due + late.extension, timezone)}"
    how = ["It follows the course's rule for late work."]
    if late.percent_a_day:
        begun, each = days_begun(late.seconds), status.max_score * late.percent_a_day / 100
        how = [
            f"That counts as {_counted(begun, 'day')} late, since a day that has begun counts in full.",
            f"Each costs {late.percent_a_day:g}% of {status.max_score:g} points, which is {as_number(each)}.",
            "A penalty never takes a score below 0." * (round(begun * each, 4) > entry.late_penalty),
        ]
    lost = f"Late penalty: {_counted(entry.late_penalty, 'point')}, from the {entry.score:g} that you earned."
    return [" ".join([lost, f"{due}. It came in {shown(late.handed_in, timezone)}.", *how]).strip()]
