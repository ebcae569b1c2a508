"""Decides whose folder each upload goes to: a student's or a team's."""

from gradschool.classroom.class_state import ClassState
from gradschool.lms import moodle, teams
from gradschool.lms.formats import StudentRow
from gradschool.lms.people import StudentMatcher
from gradschool.lms.sorting import StudentUpload


class Owners:
    """Those who are new are entered in `state`."""

    def __init__(
        self,
        state: ClassState,
        lesson: str,
        known: list[str],
        rows: list[StudentRow],
        uploads: list[StudentUpload],
    ) -> None:
        self._teams = state.lessons[lesson].teams
        from_moodle = [x.person for x in uploads if x.moodle_name]
        groups = teams.teams_among(from_moodle, rows) if teams.is_team_work(state, lesson, rows) else []
        held = teams.forget_group_ids(state, lesson, groups)
        matcher = StudentMatcher(state, set(known) - state.teams)
        self.enrolled = dict(zip(matcher.find_or_add([row.person for row in rows]), rows, strict=True))
        from_worksheet = [
            x for x in self.enrolled.items() if moodle.issuer(lesson) in dict(x[1].person.accounts)
        ]
        moodle.enter_participants(state.lessons[lesson], from_worksheet)
        alone = [x.person for x in uploads if x.person not in groups]
        found = dict(zip(alone, matcher.find_or_add(alone), strict=True))
        # A folder that is known only by a team's name is that team's, from a collection without a worksheet.
        unclaimed = {
            x for x in known if set(state.aliases.get(x, ())) <= {x.casefold()} and x in state.aliases
        }
        people = {*known, *self.enrolled, *found.values()} - state.teams - (unclaimed - self.enrolled.keys())
        self.teams = teams.enter_teams(state, lesson, groups, self.enrolled, people)
        self.folders = [(found | self.teams)[x.person] for x in uploads]
        # They were given a team's work, because its id was also theirs.
        self.mistaken = [x for x in held if x not in self.folders]

    def rows_of(self, folder: str) -> list[StudentRow]:
        return [self.enrolled[x] for x in self._teams.get(folder, [folder]) if x in self.enrolled]
