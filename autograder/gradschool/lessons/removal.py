"""Works out what leaves a lesson with some of its exercises, or when it is cut to one sitting."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise, takewhile

from nbformat import NotebookNode

from gradschool.code_analysis import analyse, binds
from gradschool.errors import UserError
from gradschool.lessons.catalog import exercises_of
from gradschool.lessons.dependencies import dependencies
from gradschool.lessons.outline import Piece, Section, cells_from, sections_of
from gradschool.problems.problem_sets import levels_in

# These sections serve the whole lesson.
_GENERAL = ("How the checks work", "The rule", "Try another", "Where you stand")
_DEFINED = re.compile(r"^(?:def|class) (\w+)", re.MULTILINE)
_TAUGHT = re.compile(r"""\btaught=(["'])(.+?)#(.+?)\1""")


@dataclass(frozen=True)
class Removal:
    cells: list[NotebookNode]
    exercises: list[str]
    # The beginning of each other piece that goes.
    others: list[str]
    # What stays though it might be expected to go, and why.
    kept: list[str]
    # What the instructor should read again.
    doubts: list[str]


def sections_pointed_to(lesson: str, sources: Iterable[str]) -> set[str]:
    return {heading for text in sources for _, name, heading in _TAUGHT.findall(text) if name == lesson}


class Pruner:
    def __init__(self, master: NotebookNode, lesson: str) -> None:
        self._lesson, self._sections = lesson, sections_of(master)
        self._names = [x.name for x in exercises_of(master)]
        self._pieces = [piece for section in self._sections for piece in section.pieces]
        needs = dependencies([x.code for x in self._pieces])
        self._needs = {x: {self._pieces[i] for i in row} for x, row in zip(self._pieces, needs, strict=True)}
        self._generated = levels_in(x.code for x in self._pieces)
        self.sittings = self._sections[-1].sitting

    def without(self, exercises: Collection[str], pointed_to: Collection[str] = ()) -> Removal:
        """`pointed_to` are the headings that other lessons' tests send students to."""
        self._require_unneeded(exercises, set(exercises))
        return self._removal(set(exercises), [], pointed_to, [])

    def only_sitting(self, number: int, without: Collection[str] = ()) -> Removal:
        if not 1 <= number <= self.sittings or self.sittings == 1:
            has = f"has {self.sittings} sittings" if self.sittings > 1 else "is one sitting already"
            raise UserError(f"{self._lesson} {has}. Nothing was changed.")
        outside = [x for x in self._sections if x.sitting != number and not self._is_frame(x)]
        gone = {name for x in outside for name in x.exercises if name in self._names} | {*without}
        kept = []
        while needed := [(x, user) for x, user in self._builders(gone) if x not in without]:
            kept += [f"{x}, since {user} builds on it" for x, user in dict(needed).items()]
            gone -= dict(needed).keys()
        self._require_unneeded(without, gone)
        if kept:
            kept.append("To do without these, remove them together with the exercise that builds on them.")
        return self._removal(gone, outside, (), kept)

    def _is_frame(self, section: Section) -> bool:
        """The opening, with the problem that the lesson is about, or a section for the whole lesson."""
        is_opening = section in self._sections[:2] and not section.exercises
        return is_opening or (section.heading in _GENERAL and not section.exercises)

    def _needed_by(self, pieces: Iterable[Piece]) -> set[Piece]:
        """At any remove."""
        found, waiting = set[Piece](), list(pieces)
        while waiting:
            waiting += (new := self._needs[waiting.pop()] - found)
            found |= new
        return found

    def _builders(self, gone: Collection[str]) -> list[tuple[str, str]]:
        """Each exercise in `gone` that a remaining one needs, with that one."""
        staying = [x for x in self._pieces if x.is_work and x.exercise not in gone]
        return [
            (needed.exercise, user.exercise.removeprefix("nbgrader:"))
            for user in staying
            for needs in [self._needed_by([user])]
            for needed in self._pieces
            if needed in needs and needed.is_work and needed.exercise in gone
        ]

    def _require_unneeded(self, exercises: Collection[str], gone: set[str]) -> None:
        if pairs := [(x, user) for x, user in self._builders(gone) if x in exercises]:
            lines = dict.fromkeys(f"`{user}` builds on `{x}`, so remove that too." for x, user in pairs)
            raise UserError("\n".join([*lines, "Nothing was changed."]))

    def _teaching_of(self, section: Section, gone: set[str], stands: bool) -> list[Piece]:
        """What only leads up to the exercises in `gone`, or follows on from them."""
        runs = section.runs()
        if not stands:
            return [x for name, run in runs if not name for x in run if not x.serves]
        found = []
        # The first run is the section's own teaching.
        for place, (name, run) in list(enumerate(runs))[1:]:
            served = []
            for later, _ in runs[place + 1 :]:
                if not later:
                    break
                served.append(later)
            if not name and gone.issuperset(served or [runs[place - 1][0]]):
                found += run
        return found

    def _removal(
        self, gone: set[str], outside: list[Section], pointed_to: Collection[str], kept: list[str]
    ) -> Removal:
        remaining = [x for x in self._pieces if x.exercise and x.exercise not in gone]
        pointed = {*pointed_to, *sections_pointed_to(self._lesson, (x.code for x in remaining))}
        own = {x for x in self._pieces if x.exercise in gone}
        # These use an answer that goes, so they cannot stay.
        broken = {x for x in self._pieces if any(y.is_work for y in self._needed_by([x]) & own)} - own
        going = own | broken
        going |= {x for x in self._pieces if x.serves and gone.issuperset(x.serves)}
        going -= {x for x in going if x.heading in pointed}
        for section in self._sections:
            is_empty = not set(section.exercises) - gone
            is_spent = section in outside or section.exercises or broken.intersection(section.pieces)
            is_general = section.heading in _GENERAL or self._generated.keys() & section.exercises
            falls = is_empty and is_spent and not is_general and not self._is_frame(section)
            if falls and section.heading in pointed:
                kept.append(f"## {section.heading}, since a remaining test sends students to it")
            going.update(self._teaching_of(section, gone, not falls or section.heading in pointed))
        used = {x for x in self._needed_by(going) if x.is_setup and not x.exercise}
        going |= used - self._named_outside(going)
        going -= self._ends() - broken
        while needed := (self._needed_by(x for x in self._pieces if x not in going) & going) - broken:
            going -= needed
            named = self._named_outside(going)
            for piece in (x for x in self._pieces if x in needed and (x in named or not x.is_setup)):
                # A student reads this cell, and it makes no sense without the teaching around it.
                if context := set(self._context(piece)) & going - broken - own:
                    going -= context
                    kept.append(f"{piece}, with its text, since a later cell uses what it defines")
        staying = [x for x in self._pieces if x not in going]
        return Removal(
            cells_from(staying),
            [name for name in self._names if name in gone],
            [str(x) for x in self._pieces if x in going and (x not in own or x.is_setup)],
            kept,
            self._doubts(staying, broken),
        )

    def _named_outside(self, going: set[Piece]) -> set[Piece]:
        """The set-up cells that define a function or a class of which the remaining text speaks."""
        prose = "\n".join(x.text for x in self._pieces if not x.code and x not in going)
        named = set(re.findall(r"`(\w+)", prose))
        return {x for x in self._pieces if x.is_setup and not named.isdisjoint(_DEFINED.findall(x.code))}

    def _ends(self) -> set[Piece]:
        """All up to the first set-up cell, which starts the checks; and what follows the last exercise."""
        before = list(takewhile(lambda x: not x.exercise, self._pieces))
        opening = before[: next((i for i, x in enumerate(before) if x.is_setup), 0) + 1]
        closing = takewhile(lambda x: not x.exercise, reversed(self._sections[-1].pieces))
        return {*opening, *closing, *(x for x in self._pieces if x.is_setup and "check.begin(" in x.code)}

    def _context(self, piece: Piece) -> list[Piece]:
        """The teaching that it lies in, and that with which its section begins."""
        runs = next(x for x in self._sections if piece in x.pieces).runs()
        around = [x for name, run in runs if not name and piece in run for x in run]
        return runs[0][1] + around if around and not runs[0][0] else around

    def _doubts(self, staying: list[Piece], broken: set[Piece]) -> list[str]:
        doubts = [
            f"The words around “{x}”, which used a removed answer"
            for previous, x in pairwise(self._pieces)
            if x in broken and previous in staying and not previous.code and not previous.exercise
        ]
        lost = set[str]().union(*(binds(x.code) for x in self._pieces if x.is_work))
        lost = lost.difference(*(binds(x.code) for x in staying))
        for piece in (x for x in staying if x.is_setup):
            if (code := analyse(piece.code)) and (names := code.reads_when_called & lost):
                doubts.append(f"“{piece}” can call {', '.join(sorted(names))}, which nobody now writes")
        return doubts
