"""What a class folder remembers that nbgrader's gradebook has no place for."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from gradschool.classroom.stored_files import read_stored, write_stored

FILE = "class.json"
FORMAT = 3


@dataclass
class Receipt:
    """What `collect` last put in a student's folder."""

    digest: str
    # Of the other versions that were collected, so that an old download does not bring one back.
    others: list[str] = field(default_factory=list)
    # As in timestamp.txt; empty if the download did not say.
    time: str = ""
    # Canvas numbers its uploads in order.
    upload: int = 0
    late: bool = False
    problems: list[str] = field(default_factory=list)
    # The time is a worksheet's, which a file's date in a zip does not replace.
    from_sheet: bool = False
    # The name on their folder in a Moodle download, which may be a team's.
    name: str = ""
    # They typed text or a link into the LMS, which is not collected.
    typed: bool = False
    # False from when `collect` decides on this version until it is in submitted/.
    placed: bool = True
    # The Canvas upload that holds the notebook, which feedback is sent back under. Formats 1 and 2 lack it.
    attachment: int = 0
    attachment_name: str = ""


@dataclass
class LessonState:
    # By student.
    receipts: dict[str, Receipt] = field(default_factory=dict)
    # The grades written into an LMS's sheet. Any other found there is a person's.
    exported: dict[str, list[float]] = field(default_factory=dict)
    # Fingerprints of the comments written into Moodle's worksheet. Any other is a person's.
    comments: list[str] = field(default_factory=list)
    # By Moodle's participant id: whose result that row of a worksheet stood for, when it was last read.
    participants: dict[str, str] = field(default_factory=dict)
    # A worksheet has shown that the ids in Moodle's download are those of groups.
    by_teams: bool = False
    # The digest of work that was held back, and that a person has cleared.
    cleared: dict[str, str] = field(default_factory=dict)
    # The members of each team, by the team's folder.
    teams: dict[str, list[str]] = field(default_factory=dict)
    # Students who worked together, as the instructor named them. The work is in a member's own folder.
    pairs: list[list[str]] = field(default_factory=list)
    # Keys of paragraphs that were handed out, and that the lesson no longer has.
    earlier_prose: list[str] = field(default_factory=list)
    # The tests that the lesson's own solution failed, when it was last graded.
    unsound: list[str] = field(default_factory=list)
    # A copy of `LatePolicy.changes`, by which a lost or an older gradebook is noticed.
    policy_changes: int = 0
    # Format 1 kept the late policy here. It moves to the gradebook when that is next written.
    percent_a_day: float = 0
    extensions: dict[str, float] = field(default_factory=dict)

    def sharing(self, folder: str) -> list[str]:
        """The students who get the grade for the work in that folder."""
        return self.teams.get(folder) or next((x for x in self.pairs if folder in x), [folder])


@dataclass
class ClassState:
    # Empty for the machine's own.
    timezone: str = ""
    # The student behind each id, by who gave it out: "canvas", "email", "moodle LESSON" or "moodle".
    accounts: dict[str, dict[str, str]] = field(default_factory=dict)
    # By student: the names and logins that an LMS has shown for them.
    aliases: dict[str, list[str]] = field(default_factory=dict)
    # By student: what a roster shows that they may type as their login in a problem set.
    logins: dict[str, list[str]] = field(default_factory=dict)
    lessons: dict[str, LessonState] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.lessons = defaultdict(LessonState, self.lessons)

    @property
    def teams(self) -> set[str]:
        return {team for lesson in self.lessons.values() for team in lesson.teams}


def read_state(root: Path) -> ClassState:
    return read_stored(root / FILE, ClassState, FORMAT, "Mend it, or restore a copy.") or ClassState()


def write_state(root: Path, state: ClassState) -> None:
    used = replace(state, lessons={name: x for name, x in state.lessons.items() if x != LessonState()})
    write_stored(root / FILE, used, FORMAT)
