"""Works out each student's late penalty as it is now, and keeps nbgrader's own columns in step."""

from datetime import timedelta

from nbgrader.preprocessors import AssignLatePenalties

from gradschool.classroom.folder import Classroom
from gradschool.classroom.gradebook import GradebookEntry, LessonGradebook
from gradschool.classroom.late_policy import read_policy, write_policy
from gradschool.classroom.lateness import Lateness, PerDayPenalty
from gradschool.lessons.releases import silent_log

_HOUR = timedelta(hours=1)


class Penalties:
    def __init__(self, classroom: Classroom, book: LessonGradebook, lesson: str) -> None:
        self._classroom, self._book, self._lesson = classroom, book, lesson
        self._state = classroom.state().lessons[lesson]
        self.policy = read_policy(book.book, lesson, self._state)
        self.entries = book.entries()
        # Only its plugin is called, since the step itself would write.
        self._step = AssignLatePenalties(config=classroom.config, log=silent_log())
        self._step.gradebook, self._step.assignment_id, self._step.notebook_id = book.book, lesson, lesson
        self._step.init_plugin()

    @property
    def apply(self) -> bool:
        """Whether late work can lose points, by a penalty of ours or by nbgrader's own settings."""
        plugin = self._step.plugin_inst
        is_theirs = type(plugin) is not PerDayPenalty or plugin.penalty_method != "none"
        return bool(self._book.due and (self.policy.percent_a_day or is_theirs))

    def extension(self, student: str) -> timedelta:
        """The longest that applies. A team or a pair has its members'."""
        return max(map(self.own_extension, [student, *self._state.sharing(student)]))

    def own_extension(self, student: str) -> timedelta:
        granted = self.entries[student].extension if student in self.entries else None
        return max(granted or timedelta(), self.policy.waiting.get(student, 0) * _HOUR)

    def lateness(self, student: str) -> Lateness | None:
        due, handed_in = self._book.due, self.entries[student].timestamp
        if not due or not handed_in:
            return None
        percent = self.policy.percent_a_day if type(self._step.plugin_inst) is PerDayPenalty else 0
        return Lateness(due, self.extension(student), handed_in, percent)

    def _seconds_late(self, student: str) -> float:
        return lateness.seconds if (lateness := self.lateness(student)) else 0

    def of(self, student: str) -> float:
        score, late = self.entries[student].score, self._seconds_late(student)
        penalty = self._step.plugin_inst.late_submission_penalty(student, score, late) if late > 0 else 0
        return max(0, min(penalty or 0, score))

    def why_lost(self) -> str:
        """Empty unless the late policy that was set is no longer the one in force."""
        if self._state.policy_changes > self.policy.changes:
            cause = "The gradebook is new, or older than the last change to the due date or an extension"
        elif not self.policy.changes and not self.policy.percent_a_day and self._lost_a_penalty():
            cause = "Late penalties were taken before, but class.json no longer holds one"
        else:
            return ""
        return (
            f"{cause}, so late penalties may be wrong. Restore that file, or set them again: "
            f"`gradschool due {self._lesson} DATE --penalty PERCENT`, and then any extensions."
        )

    def _lost_a_penalty(self) -> bool:
        penalised = [student for student, x in self.entries.items() if x.late_penalty and x.score]
        return any(self._seconds_late(x) > 0 and not self.of(x) for x in penalised)

    def doubts(self, student: str) -> list[str]:
        if self.policy.percent_a_day and not self._book.due and not self.policy.changes:
            return ["A late penalty is set, but the gradebook has no due date."]
        if self._in_conflict(student):
            days = self.extension(student) / timedelta(days=1)
            return [
                "Different extensions were granted here and in nbgrader. "
                f"The longer, of {days:g} days, was used. Settle it with `gradschool extend`."
            ]
        return []

    def _in_conflict(self, student: str) -> bool:
        granted, hours = (
            self.entries.get(student, GradebookEntry()).extension,
            self.policy.waiting.get(student),
        )
        return bool(granted) and hours is not None and granted != hours * _HOUR

    def extend(self, student: str, hours: float) -> None:
        """In place of any that they had. `store` saves it."""
        self.policy.waiting[student] = hours
        self._grant(student, None)

    def _grant(self, student: str, extension: timedelta | None) -> None:
        if student in self.entries:
            self.entries[student].extension = extension
            self._book.set_extension(student, extension)

    def store(self, *, changed: bool = False) -> None:
        """With `changed`, the policy is as the instructor has just set it."""
        if not changed and (self.why_lost() or not (self._book.due or self.policy.changes)):
            return
        for student, entry in self.entries.items():
            if not self._book.due and entry.extension:
                # nbgrader fails on an extension that has no due date.
                self.extend(student, self.own_extension(student) / _HOUR)
            elif self._book.due and student in self.policy.waiting and not self._in_conflict(student):
                self._grant(student, self.policy.waiting.pop(student) * _HOUR or None)
        if changed or not self.policy.changes:
            self.policy.changes = max(self.policy.changes, self._state.policy_changes) + 1
        write_policy(self._book.book, self._lesson, self.policy)
        for student, entry in self.entries.items():
            if (penalty := self.of(student)) != entry.late_penalty:
                self._book.set_late_penalty(student, penalty)
        self._book.book.db.commit()
        with self._classroom.changing(self._lesson) as state:
            state.policy_changes, state.percent_a_day, state.extensions = self.policy.changes, 0, {}
