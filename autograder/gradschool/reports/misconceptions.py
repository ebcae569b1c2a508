"""Counts what a class got wrong in a lesson, from the verdicts in its graded notebooks."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from gradschool.classroom.folder import Classroom
from gradschool.classroom.marking import graded_answers
from gradschool.classroom.student_status import StudentStatus
from gradschool.diagnosis.kinds import KINDS
from gradschool.errors import DamagedFile
from gradschool.problems.problem_sets import levels_in
from gradschool.verdict import NOT_ATTEMPTED, NOT_RUN, PARTIAL, UNAVAILABLE, Verdict

# These say that an answer is wrong or absent, and nothing about what its author believes.
_UNEXPLAINED = {
    PARTIAL,
    "raised",
    "wrong_values",
    "wrong_entries",
    "wrong_gradient",
    "wrong_shape",
    "wrong_type",
    "returned_nothing",
}
_NO_MISTAKE_OF_ITS_OWN = {NOT_ATTEMPTED, NOT_RUN, UNAVAILABLE, "needs_earlier", "no_login", "interrupted"}


@dataclass
class ExerciseCounts:
    """How one exercise went."""

    title: str
    passed: int = 0
    untried: int = 0
    failed: int = 0

    def add(self, verdict: Verdict) -> None:
        self.passed += verdict.passed
        self.untried += verdict.kind == NOT_ATTEMPTED
        self.failed += not verdict.passed and verdict.kind != NOT_ATTEMPTED


@dataclass
class StudentCounts(ExerciseCounts):
    """How one student's exercises went. `title` is that of the first which did not pass."""

    message: str = ""


@dataclass
class Mistake:
    kind: str
    taught: str
    students: set[str] = field(default_factory=set)
    # Titles, by name.
    exercises: dict[str, str] = field(default_factory=dict)
    messages: Counter[str] = field(default_factory=Counter)

    @property
    def message(self) -> str:
        if self.kind == "wrong_prediction":
            return "a wrong prediction of what PyTorch does."
        # One exercise's wording may name its own variables.
        return KINDS[self.kind].message if len(self.exercises) > 1 else self.messages.most_common(1)[0][0]

    @property
    def explained(self) -> bool:
        return self.kind not in _UNEXPLAINED


@dataclass
class Topic:
    """A section of a lesson, and the mistakes that point to it."""

    taught: str
    mistakes: list[Mistake]

    @property
    def students(self) -> set[str]:
        return {student for mistake in self.mistakes for student in mistake.students}


class ClassResults:
    def __init__(self, classroom: Classroom, lesson: str, student_statuses: list[StudentStatus]) -> None:
        master = classroom.masters[lesson]
        self.counts = {x.name: ExerciseCounts(master.titles.get(x.name, x.name)) for x in master.answer_of}
        self._generated = levels_in(master.sources)
        self._mistakes: dict[tuple[str, ...], Mistake] = {}
        self.counted: list[StudentStatus] = []
        # Why each of these is left out.
        self.left_out: list[str] = []
        self._students: dict[str, StudentCounts] = {}
        # Each answer's text, by folder and then by exercise.
        self.answers: dict[str, dict[str, str]] = {}
        for row in (x for x in student_statuses if x.entry):
            try:
                answers = graded_answers(classroom, row)
            except DamagedFile as error:
                self.left_out.append(str(error))
                continue
            self.answers[row.folder] = {
                (master.answer_of.get(x.cell) or x.cell).name: x.text for x in answers if x.text
            }
            self.counted += [row] * (not row.held)
            for x in answers:
                if x.verdict and not row.held:
                    self._count(row.student, x.cell.name, x.verdict)

    def _count(self, student: str, exercise: str, verdict: Verdict) -> None:
        count = self.counts[exercise]
        count.add(verdict)
        own_counts = self._students.setdefault(student, StudentCounts(""))
        own_counts.add(verdict)
        if not verdict.passed and not own_counts.title:
            own_counts.title, own_counts.message = count.title, verdict.message
        if verdict.passed or verdict.kind in _NO_MISTAKE_OF_ITS_OWN:
            return
        # Two exercises may each have a diagnosis of their own under one name.
        own = "" if verdict.kind in KINDS and verdict.kind != "wrong_prediction" else exercise
        mistake = self._mistakes.setdefault(
            (verdict.kind, verdict.taught, own), Mistake(verdict.kind, verdict.taught)
        )
        mistake.students.add(student)
        mistake.exercises[exercise] = count.title
        # A generated problem's message quotes one student's program.
        general = exercise in self._generated and verdict.kind in KINDS
        mistake.messages[KINDS[verdict.kind].message if general else verdict.message] += 1

    @property
    def stuck(self) -> dict[str, StudentCounts]:
        """Those who pass fewer than half of the tests, the fewest first."""
        found = [(student, x) for student, x in self._students.items() if x.passed < x.failed + x.untried]
        return dict(sorted(found, key=lambda pair: pair[1].passed))

    @property
    def mistakes(self) -> list[Mistake]:
        """The commonest first."""
        return sorted(self._mistakes.values(), key=lambda x: (-len(x.students), x.taught, x.kind))

    @property
    def topics(self) -> list[Topic]:
        """Those that most students need first."""
        grouped = defaultdict(list)
        for mistake in self.mistakes:
            grouped[mistake.taught].append(mistake)
        topics = [Topic(taught, mistakes) for taught, mistakes in grouped.items() if taught]
        return sorted(topics, key=lambda topic: -len(topic.students))
