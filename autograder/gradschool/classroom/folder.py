"""A class folder: its nbgrader settings, its lessons, and where each student's files are."""

import copy
import hashlib
import logging
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from nbgrader.api import Gradebook, Student
from nbgrader.converters import Autograde
from nbgrader.coursedir import CourseDirectory
from sqlalchemy import select
from traitlets.config import Config
from traitlets.config.loader import PyFileConfigLoader

from gradschool.classroom.class_state import ClassState, LessonState, read_state, write_state
from gradschool.classroom.database import open_gradebook
from gradschool.errors import UserError
from gradschool.lessons.catalog import match_lesson
from gradschool.sandbox.policy import SandboxPolicy
from gradschool.submission.archives import is_system_file
from gradschool.submission.master import MasterNotebook
from gradschool.submission.reading import Unreadable, parse, read_file
from gradschool.submission.student_files import Assignment, Submission, stray_files
from gradschool.submission.written_answers import paragraph_keys


class Classroom:
    def __init__(self, directory: CourseDirectory) -> None:
        self.directory, self.config, self.root = directory, directory.config, Path(directory.root)
        self._read_assignments: dict[str, Assignment] = {}

    @classmethod
    def containing(cls, folder: Path) -> "Classroom":
        for root in (folder, *folder.parents):
            if (root / "nbgrader_config.py").is_file() and (root / "source").is_dir():
                return cls(CourseDirectory(config=_load_config(root)))
        raise UserError(
            f"{folder} is not a class folder. Make one with `gradschool init DIR`, and run this there."
        )

    def path(self, stage: str, student: str, lesson: str) -> Path:
        """`stage` is source, release, submitted, autograded or feedback."""
        folder = getattr(self.directory, f"{stage}_directory")
        return Path(self.directory.format_path(folder, student, lesson))

    def master_path(self, lesson: str) -> Path:
        return self.path("source", ".", lesson) / f"{lesson}.ipynb"

    def locked(self) -> AbstractContextManager[object]:
        try:
            return FileLock(self.root / ".grading.lock").acquire(timeout=0)
        except Timeout:
            raise UserError("Another gradschool command is running in this class folder.") from None

    def gradebook(self, *, write: bool = False, create: bool = False) -> AbstractContextManager[Gradebook]:
        return open_gradebook(self.directory, write=write or create, create=create)

    def state(self) -> ClassState:
        return read_state(self.root)

    def save_state(self, state: ClassState) -> None:
        write_state(self.root, state)

    @contextmanager
    def changing(self, lesson: str) -> Iterator[LessonState]:
        state = self.state()
        before = copy.deepcopy(state.lessons[lesson])
        yield state.lessons[lesson]
        if state.lessons[lesson] != before:
            self.save_state(state)

    @cached_property
    def _assignments(self) -> dict[str, MasterNotebook | UserError | None]:
        """Each folder in source/. One of nbgrader's own need not have a notebook of its name."""
        found: dict[str, MasterNotebook | UserError | None] = {}
        for folder in sorted(x for x in self.path("source", ".", ".").glob("*") if x.is_dir()):
            try:
                path = self.master_path(folder.name)
                found[folder.name] = MasterNotebook(path) if path.is_file() else None
            except UserError as error:
                found[folder.name] = error
        return found

    @cached_property
    def masters(self) -> dict[str, MasterNotebook]:
        return {name: x for name, x in self._assignments.items() if isinstance(x, MasterNotebook)}

    @property
    def unusable(self) -> dict[str, UserError]:
        """Assignments whose master cannot be used. They do not stand in the way of the others."""
        return {name: x for name, x in self._assignments.items() if isinstance(x, UserError)}

    def folders_with_notebooks(self) -> list[str]:
        """In source/. One with no notebook holds only the data for a lesson that is still to come."""
        return sorted({path.parent.name for path in self.path("source", ".", ".").glob("*/*.ipynb")})

    def lesson(self, wanted: str) -> str:
        name = match_lesson(wanted, [*self.masters, *self.unusable])
        if name in self.unusable:
            raise self.unusable[name]
        return name

    def students(self) -> list[str]:
        excluded = self.directory.student_id_exclude.split(",")
        return [x.name for x in self._handed_in() if x.is_dir() and x.name not in excluded]

    def known_students(self) -> list[str]:
        """Everyone who has a folder in submitted/ or is in the gradebook."""
        return sorted({*self.students(), *self.enrolled()})

    def enrolled(self) -> list[str]:
        with self.gradebook() as book:
            return list(book.db.scalars(select(Student.id)))

    def loose_files(self) -> list[Path]:
        return [Path(x) for x in self._handed_in() if not x.is_dir()]

    def _handed_in(self) -> list[os.DirEntry[str]]:
        folder = self.path("submitted", ".", ".")
        entries = os.scandir(folder) if folder.is_dir() else ()
        return sorted((x for x in entries if not is_system_file(x.name)), key=lambda x: x.name)

    def enrol(self, students: Iterable[str]) -> None:
        with self.gradebook(write=True) as book:
            for student in sorted(set(students) - set(book.db.scalars(select(Student.id)))):
                book.db.add(Student(id=student))
            book.db.commit()

    def assignment(self, lesson: str) -> Assignment:
        if lesson not in self._read_assignments:
            self._read_assignments[lesson] = Assignment(
                lesson,
                self.masters,
                list(self._assignments),
                self.lesson_files(lesson),
                self.editable_files(lesson),
                {*self.state().lessons[lesson].earlier_prose, *self.released_prose(lesson)},
            )
        return self._read_assignments[lesson]

    def editable_files(self, lesson: str) -> list[str]:
        return Autograde(self.directory, config=self.config).exclude_overwriting.get(lesson, [])

    def released_prose(self, lesson: str) -> set[str]:
        """Keys of the paragraphs in release/, which may be older than source/."""
        path = self.path("release", ".", lesson) / f"{lesson}.ipynb"
        try:
            return paragraph_keys(x.source for x in parse(path.name, read_file(path)) if not x.is_code)
        except Unreadable:
            return set()

    def submission(self, student: str, lesson: str) -> Submission:
        return Submission(self.path("submitted", student, "."), self.assignment(lesson))

    @cached_property
    def _with_stray_files(self) -> set[str]:
        return {x.name for x in self._handed_in() if any(stray_files(Path(x), self._assignments))}

    def with_files_for(self, lesson: str, students: Collection[str]) -> set[str]:
        """Those who have, or may have, something for this lesson. Most lessons have none yet."""
        places = (str(self.path(stage, "\0", lesson)).split("\0") for stage in ("submitted", "autograded"))
        found = {x for parts in places for x in students if os.path.lexists(x.join(parts))}
        return found | self._with_stray_files

    def lesson_files(self, lesson: str) -> dict[str, bytes]:
        """Data that the instructor put beside the master. Like nbgrader, this hands it to students' code."""
        folder = self.path("source", ".", lesson)
        files = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
        return {
            name.as_posix(): path.read_bytes()
            for name, path in files.items()
            if path.suffix != ".ipynb" and not any(map(is_system_file, name.parts))
        }

    def lesson_digest(self, lesson: str) -> str:
        """Changes whenever an edit to the master could change a score."""
        parts = [(x.node.source, x.node.metadata.get("nbgrader")) for x in self.masters[lesson].cells]
        return hashlib.sha256(repr((parts, self.lesson_files(lesson))).encode()).hexdigest()

    def sandbox_policy(self) -> SandboxPolicy:
        stages = [self.path(stage, ".", ".") for stage in ("source", "submitted", "autograded", "feedback")]
        return SandboxPolicy((self.root, *stages))


def _load_config(root: Path) -> Config:
    try:
        config = PyFileConfigLoader(
            "nbgrader_config.py", str(root), log=logging.getLogger(__name__)
        ).load_config()
    except Exception as error:
        raise UserError(
            f"{root / 'nbgrader_config.py'} does not run: {type(error).__name__}: {error}"
        ) from None
    config.CourseDirectory.setdefault("root", str(root))
    return config
