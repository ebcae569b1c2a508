"""A class folder: its nbgrader settings, its lessons, and where each student's files are."""

import hashlib
import logging
import os
from functools import cached_property
from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config
from traitlets.config.loader import PyFileConfigLoader

from gradschool.errors import UserError
from gradschool.grading.archives import is_litter
from gradschool.grading.blueprint import Blueprint
from gradschool.grading.submissions import Submission
from gradschool.lessons.catalog import all_course_roots, match_lesson


class Classroom:
    def __init__(self, directory: CourseDirectory) -> None:
        self.directory, self.config, self.root = directory, directory.config, Path(directory.root)

    @classmethod
    def containing(cls, folder: Path) -> "Classroom":
        for root in (folder, *folder.parents):
            if (root / "nbgrader_config.py").is_file() and (root / "source").is_dir():
                return cls(CourseDirectory(config=_load_config(root)))
        raise UserError(
            f"{folder} is not a class folder. Make one with `gradschool init DIR`, and run this there."
        )

    def path(self, stage: str, student: str, lesson: str) -> Path:
        """`stage` is source, submitted, autograded or feedback."""
        folder = getattr(self.directory, f"{stage}_directory")
        return Path(self.directory.format_path(folder, student, lesson))

    def gradebook(self) -> Gradebook:
        return Gradebook(self.directory.db_url, self.directory.course_id or "default_course")

    @cached_property
    def blueprints(self) -> dict[str, Blueprint]:
        masters = [
            folder / f"{folder.name}.ipynb" for folder in sorted(self.path("source", ".", ".").glob("*"))
        ]
        return {master.stem: Blueprint(master) for master in masters if master.is_file()}

    def lesson(self, wanted: str) -> str:
        return match_lesson(wanted, list(self.blueprints))

    def students(self) -> list[str]:
        excluded = self.directory.student_id_exclude.split(",")
        return [path.name for path in self._handed_in() if path.is_dir() and path.name not in excluded]

    def loose_files(self) -> list[Path]:
        return [path for path in self._handed_in() if not path.is_dir()]

    def _handed_in(self) -> list[Path]:
        return [
            path for path in sorted(self.path("submitted", ".", ".").glob("*")) if not is_litter(path.name)
        ]

    def submission(self, student: str, lesson: str) -> Submission:
        return Submission(self.path("submitted", student, "."), lesson, self.blueprints)

    def lesson_files(self, lesson: str) -> dict[str, bytes]:
        """Data that the instructor put beside the master. Like nbgrader, this hands it to students' code."""
        folder = self.path("source", ".", lesson)
        files = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
        return {
            name.as_posix(): path.read_bytes()
            for name, path in files.items()
            if path.suffix != ".ipynb" and not any(map(is_litter, name.parts))
        }

    def lesson_digest(self, lesson: str) -> str:
        """Changes whenever an edit to the master could change a score."""
        parts = [(x.cell.source, x.cell.metadata.get("nbgrader")) for x in self.blueprints[lesson].parts]
        return hashlib.sha256(repr((parts, self.lesson_files(lesson))).encode()).hexdigest()

    def secrets(self) -> list[Path]:
        """What students' code must not see, even if it lies inside a folder of libraries."""
        stages = [self.path(stage, ".", ".") for stage in ("source", "submitted", "autograded", "feedback")]
        home = [Path.home()] if Path.home() != Path(os.sep) else []
        return [self.root, *stages, *all_course_roots(), *home]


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
