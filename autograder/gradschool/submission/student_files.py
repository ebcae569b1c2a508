"""Finds a student's work for a lesson among whatever they handed in. Nothing here writes."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from gradschool import limits
from gradschool.submission.archives import ARCHIVES, is_system_file
from gradschool.submission.candidates import Candidate, candidates, files_around, is_plain, read_plain
from gradschool.submission.identify_lesson import identify_lesson
from gradschool.submission.master import MasterNotebook
from gradschool.submission.program import Program
from gradschool.submission.reading import Unreadable, parse
from gradschool.submission.repair import repair
from gradschool.submission.tampering import hold_for_tampering
from gradschool.submission.working_folder import toolkit_folders, working_folder

# nbgrader's exchange writes these beside the notebook.
EXCHANGE_FILES = ("timestamp.txt", "submission_secret.txt")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Assignment:
    """What the class knows of a lesson, which reading its submissions needs."""

    name: str
    # Every lesson, since a file may be another one's.
    masters: Mapping[str, MasterNotebook]
    # The folders in source/, including those that are no lesson of ours.
    all_names: Collection[str] = ()
    # The files beside the master, and those of them that students are meant to change.
    supplied: Mapping[str, bytes] = field(default_factory=dict)
    editable: Collection[str] = ()
    # See `written_answers.paragraph_keys`.
    earlier_prose: Collection[str] = ()


def _files_in(folder: Path, skip: Collection[str] = ()) -> Iterator[Path]:
    """Without the toolkit, which comes back with all work that goes through nbgrader's exchange."""
    for parent, folders, files in os.walk(folder):
        below = Path(parent).relative_to(folder).as_posix()
        if toolkit_folders(f"{below}/{name}" for name in files):
            # A notebook may have been saved there by mistake.
            folders[:], files = [], [name for name in files if name.endswith(".ipynb")]
        left_out = skip if Path(parent) == folder else set()
        folders[:] = sorted(name for name in folders if not is_system_file(name) and name not in left_out)
        yield from (
            Path(parent, name)
            for name in sorted(files)
            if not is_system_file(name) and name not in EXCHANGE_FILES
        )


def stray_files(folder: Path, lessons: Collection[str]) -> Iterator[Path]:
    """All of a student's files but each lesson's notebook, in its place and under its name."""
    for path in _files_in(folder):
        inner = path.parts[len(folder.parts) :]
        if inner[0] not in lessons or inner[1:] != (f"{inner[0]}.ipynb",):
            yield path


@dataclass(frozen=True)
class Submission:
    # submitted/STUDENT
    folder: Path
    assignment: Assignment

    @property
    def student(self) -> str:
        return self.folder.name

    @property
    def lesson(self) -> str:
        return self.assignment.name

    @cached_property
    def files(self) -> list[Path]:
        """Those in the lesson's folder or in no lesson's. Failing its folder, whatever looks misfiled too."""
        others = {*self.assignment.masters, *self.assignment.all_names} - {self.lesson}
        if (self.folder / self.lesson).is_dir():
            return list(islice(_files_in(self.folder, others), limits.FILES + 1))
        return list(islice(stray_files(self.folder, others), limits.FILES + 1))

    def exchange_file(self, name: str) -> str:
        path = self.folder / self.lesson / name
        usable = path.is_file() and is_plain(path) and path.stat().st_size < limits.MEGABYTE
        return path.read_text("utf-8-sig", errors="replace") if usable else ""

    def digest(self, origin: str = "") -> str:
        """`origin` is a program's, which may be a checkpoint, or lie in another lesson's folder."""
        digest = hashlib.sha256(repr([self.exchange_file(name) for name in EXCHANGE_FILES]).encode())
        for path in self._files_with(self.folder / origin) if origin else self.files:
            digest.update(os.fsencode(path.relative_to(self.folder)))
            try:
                digest.update(read_plain(path))
            except Unreadable as error:
                digest.update(str(error).encode())
        return digest.hexdigest()

    def _files_with(self, notebook: Path) -> list[Path]:
        if notebook in self.files:
            return self.files
        return list(dict.fromkeys([*self.files, *islice(_files_in(notebook.parent), limits.FILES)]))

    def has_work(self) -> bool:
        try:
            return self.program() is not None
        except Unreadable:
            return True

    def program(self) -> Program | None:
        """None if they handed in nothing for this lesson. Raises Unreadable if what they did is no use."""
        if len(self.files) > limits.FILES:
            raise Unreadable(f"There are over {limits.FILES} files.")
        found, problems = self._programs(self.files)
        if not found and problems:
            # Two lessons may have been put in each other's folders.
            found, _ = self._programs(
                x for x in islice(_files_in(self.folder), limits.FILES) if x not in self.files
            )
        if not found:
            if problems or (self.folder / self.lesson).is_dir():
                raise Unreadable(
                    " ".join(map(str, problems[:_MOST_NAMED])) or "The folder holds no notebook."
                )
            return None
        if not any(map(_count_of_answers, found.values())):
            found |= self._checkpoints()

        expected = f"{self.lesson}/{self.lesson}.ipynb"
        name = max(found, key=lambda x: (_count_of_answers(found[x]), x == expected, x.endswith(".ipynb"), x))
        program = found.pop(name)
        if name != expected:
            program.notes.insert(0, f"Graded {name}.")
        if rivals := [
            x for x, rival in found.items() if _count_of_answers(rival) and rival.answers != program.answers
        ]:
            differing = ", ".join(rivals[:_MOST_NAMED])
            program.flags.append(
                f"{name} was graded, as the one with most answers. It differs from {differing}."
            )
        unread = [x for x in problems if ".ipynb" in (x.member or x.file) or x.name.endswith(ARCHIVES)]
        program.flags += [f"Not graded: {problem}" for problem in unread[:_MOST_NAMED]]
        hold_for_tampering(program)
        return program

    def program_in(self, file: str) -> Program:
        """From that file in the lesson's folder, whatever it holds."""
        path = self.folder / self.lesson / file
        notebook = Candidate(path, f"{self.lesson}/{file}", cells=parse(file, read_plain(path)))
        program = self._repaired(notebook)
        hold_for_tampering(program)
        return program

    def _checkpoints(self) -> dict[str, Program]:
        paths = sorted(self.folder.glob(f"{self.lesson}/.ipynb_checkpoints/*.ipynb"))[:_MOST_NAMED]
        saved, _ = self._programs(x for x in paths if x.resolve().is_relative_to(self.folder.resolve()))
        for program in saved.values():
            program.flags.append("The notebook has no answers, so Jupyter's checkpoint of it was graded.")
        return {name: program for name, program in saved.items() if _count_of_answers(program)}

    def unplaced_files(self) -> list[str]:
        """Unreadable notebooks outside every lesson's folder. Any of them may have been this lesson."""
        known = {*self.assignment.masters, *self.assignment.all_names}
        files = [x for x in self.files if ".ipynb" in x.name and x.parent.name not in known]
        return [f"Not placed: {x}" for x in candidates(files, self.folder) if x.problem][:_MOST_NAMED]

    def _programs(self, files: Iterable[Path]) -> tuple[dict[str, Program], list[Candidate]]:
        masters, found, problems = self.assignment.masters, [], []
        own_first = sorted(masters.values(), key=lambda master: master.name != self.lesson)
        for x in candidates(files, self.folder):
            lesson = None if x.problem else identify_lesson(x.cells, own_first)
            if lesson is masters[self.lesson]:
                found.append(x)
            elif x.name.startswith(f"{self.lesson}/") or (lesson is None and self.lesson in x.name):
                other = (
                    f"it is the lesson {lesson.name}" if lesson else "it holds none of the lesson's exercises"
                )
                problems.append(Candidate(x.path, x.file, x.member, problem=x.problem or other))
        # A module that defines an answer is no rival to the notebook that uses it.
        whole = [x for x in found if not any(other.imports(x) for other in found if other is not x)]
        return {x.name: self._repaired(x) for x in whole or found}, problems

    def _repaired(self, notebook: Candidate) -> Program:
        assignment, master = self.assignment, self.assignment.masters[self.lesson]
        files = files_around(notebook, self._files_with(notebook.path), self.folder)
        folder = working_folder(notebook.place, files, assignment.supplied, assignment.editable)
        program = repair(notebook.cells, master, folder, self.assignment.earlier_prose)
        program.origin = notebook.path.relative_to(self.folder).as_posix()
        if notebook.has_bad_bytes:
            program.notes.append("Some bytes of the file are not UTF-8. Each is shown as \ufffd.")
        return program


def _count_of_answers(program: Program) -> int:
    """Less the written ones that only point to a file."""
    return len(program.answers) - len(program.left_blank)
