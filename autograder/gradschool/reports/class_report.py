"""One self-contained page on how a class did in a lesson, and what to teach again."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from markupsafe import Markup

from gradschool.card import inline_html
from gradschool.cells import Role
from gradschool.classroom.folder import Classroom
from gradschool.classroom.student_status import MISSING, student_statuses
from gradschool.errors import UserError
from gradschool.files import write_whole
from gradschool.reports.copied_work import find_copied_work
from gradschool.reports.misconceptions import ClassResults
from gradschool.reports.pages import template

_MOST_BARS = 16


@dataclass(frozen=True)
class _Section:
    anchor: str
    lesson: str
    heading: str
    # As Markdown. None if the class has dropped that lesson.
    text: str | None


def write_report(classroom: Classroom, lesson: str, path: Path) -> ClassResults:
    rows = student_statuses(classroom, lesson)
    results = ClassResults(classroom, lesson, rows)
    if not results.counted:
        raise UserError(f"Nothing has been graded for {lesson}. Run `gradschool grade` first.")
    scores = [row.auto_score or 0 for row in results.counted]
    most = sum(x.node.metadata.nbgrader.points for x in classroom.masters[lesson].having(Role.TEST))
    members = {row.folder: sorted([row.student, *row.partners]) for row in rows if row.partners}
    copies = find_copied_work(
        classroom.masters[lesson], results.answers, members, {x.folder: x.login for x in rows}
    )
    page = template("report.html").render(
        lesson=lesson,
        results=results,
        statuses=Counter(row.status.replace("_", " ") for row in rows),
        missing=[row.student for row in rows if row.status == MISSING],
        unscored=[row for row in rows if row.status != MISSING and (row.held or not row.entry)],
        copies=copies,
        median=median(scores),
        most=most,
        bars=_histogram(scores, most),
        sections={
            topic.taught: _section(classroom, topic.taught, f"section-{number}")
            for number, topic in enumerate(results.topics, start=1)
        },
        inline=lambda text, capital=True: Markup(
            inline_html(text[:1].upper() + text[1:] if capital else text)
        ),
    )
    write_whole(path, page)
    return results


def _histogram(scores: list[float], most: float) -> list[tuple[str, int]]:
    """Counted down from full marks, so that only the lowest bar can be narrower than the rest."""
    top = math.ceil(max(most, *scores))
    width = math.ceil((top + 1) / _MOST_BARS)
    counts = Counter((top - math.floor(score)) // width for score in scores)
    spans = [(max(0, high - width + 1), high) for high in range(top, -1, -width)]
    bars = [(f"{low}–{high}" if low < high else str(low), counts[i]) for i, (low, high) in enumerate(spans)]
    return bars[::-1]


def _section(classroom: Classroom, taught: str, anchor: str) -> _Section:
    """With its prose and demonstrations, so that the page needs no Jupyter to show them."""
    lesson, _, heading = taught.partition("#")
    if lesson not in classroom.masters:
        return _Section(anchor, lesson, heading or lesson, None)
    text = "\n\n".join(
        f"````python\n{master_cell.handed_out}\n````" if master_cell.is_code else master_cell.handed_out
        for master_cell in classroom.masters[lesson].cells
        if not master_cell.id
    )
    found = re.search(rf"^(##+) {re.escape(heading)}\n(.*?)(?=^## |^\1 |\Z)", text, re.MULTILINE | re.DOTALL)
    return _Section(anchor, lesson, heading or lesson, found[2] if found else "")
