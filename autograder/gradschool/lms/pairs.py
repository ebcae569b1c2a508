"""The instructor's list of who worked together."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from gradschool.classroom.deadlines import unknown_student
from gradschool.classroom.folder import Classroom
from gradschool.classroom.gradebook import LessonGradebook
from gradschool.classroom.penalties import Penalties
from gradschool.errors import UserError
from gradschool.lms.people import students_named
from gradschool.lms.plain import ID_HEADINGS
from gradschool.lms.sheets import Sheet

_GROUP_HEADINGS = ("pair", "group", "team", "group_name")
# Canvas's export of a group set has the first two.
_MEMBER_HEADINGS = ("canvas_user_id", "login_id", *ID_HEADINGS, "email address")


@dataclass(frozen=True)
class EnteredPairs:
    pairs: list[list[str]]
    # In the file, but with no partner.
    alone: list[str]
    # The earlier pairs that the file lacks.
    ended: list[list[str]]


def _named_groups(sheet: Sheet, known: Collection[str]) -> list[list[str]]:
    """From a row for each student, with a column for their pair; or else from a row for each pair."""
    tops = [x for x in sheet.rows[:10] if not any(cell in known for cell in x.cells)]
    titled = next((x for x in tops if sum(map(_is_a_place_in_a_pair, x.cells)) > 1), None)
    head = titled or next((x for x in tops if x.find(*_GROUP_HEADINGS) is not None), None)
    group, member = (head.find(*x) if head else None for x in (_GROUP_HEADINGS, _MEMBER_HEADINGS))
    rows = [x for x in sheet.rows if not head or x.number > head.number]
    if titled or member is None:
        return [[cell for column, cell in enumerate(x.cells) if cell and column != group] for x in rows]
    groups = defaultdict(list)
    for row in (x for x in rows if x[group] and x[member]):
        groups[row[group].casefold()].append(row[member])
    return list(groups.values())


def _is_a_place_in_a_pair(heading: str) -> bool:
    return bool(re.fullmatch(r"(?:student|partner|member)[ _]?(?:id)?[ _]?[1-9ab]?", heading, re.IGNORECASE))


def enter_pairs(classroom: Classroom, lessons: Sequence[str], path: Path) -> EnteredPairs:
    """They replace the pairs that those lessons had."""
    state, sheet = classroom.state(), Sheet(path)
    known = sorted(set(classroom.known_students()) - state.teams)
    named = _named_groups(sheet, known)
    found = students_named(state, known, (x for group in named for x in group))
    problems = [str(unknown_student(name, known)) for name, student in found.items() if not student]
    groups = [list(dict.fromkeys(filter(None, map(found.get, group)))) for group in named]
    pairs = [group for group in groups if len(group) > 1]
    uses = Counter(student for pair in pairs for student in pair)
    problems += [f"{student} is in {count} pairs." for student, count in uses.items() if count > 1]
    problems += [
        f"{student} is in the Moodle team {team} for {lesson}."
        for lesson in lessons
        for team, members in state.lessons[lesson].teams.items()
        for student in members
        if student in uses
    ]
    if found and not pairs and not problems:
        problems.append(
            "Nobody has a partner. Write the students of a pair on one line, with a comma between them."
        )
    if problems:
        raise UserError("\n  ".join([f"Nothing was changed. In {path}:", *problems[:30]]))
    earlier = {frozenset(x): x for lesson in lessons for x in state.lessons[lesson].pairs}
    ended = [x for members, x in earlier.items() if not any(members.issubset(pair) for pair in pairs)]
    for lesson in lessons:
        state.lessons[lesson].pairs = pairs
    classroom.save_state(state)
    with classroom.gradebook(write=True) as book:
        for lesson in lessons:
            # A partner's extension now counts.
            Penalties(classroom, LessonGradebook(book, classroom, lesson), lesson).store()
    return EnteredPairs(pairs, [x for group in groups for x in group if x not in uses], ended)
