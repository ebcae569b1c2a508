"""What the report shows of two answers that are alike."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gradschool.reports.copied_work.fragments import Answer, Fragment
from gradschool.reports.copied_work.tokens import Kind
from gradschool.submission.master import MasterCell

MOST_SHOWN = 1500
_LEAD_IN = 200
# What tokens leave out. Two marks with only this between them become one.
_BETWEEN_TOKENS = re.compile(r"[^\w\n]*")


class Piece(NamedTuple):
    text: str
    shared: bool


@dataclass(frozen=True)
class Match:
    """One exercise in which two answers share something."""

    cell: MasterCell
    title: str
    strength: float
    answers: tuple[Answer, Answer]
    shared: Mapping[Kind, frozenset[Fragment]]
    # Of the other submissions that answered the exercise, how many have this too.
    others_with_it: int
    others: int

    @property
    def exercise(self) -> str:
        return self.cell.name

    @property
    def what(self) -> str:
        names = {Kind.CODE: "code", Kind.WORDS: "comments" if self.cell.is_code else "wording"}
        return " and ".join(names[kind] for kind in Kind if self.shared.get(kind))

    def excerpt(self, side: int) -> list[Piece]:
        """A long answer is cut to the part where the shared text begins."""
        text, marks = self.answers[side].text, self._marks(self.answers[side])
        first = max(0, min(marks[0][0] - _LEAD_IN, len(text) - MOST_SHOWN)) if marks else 0
        last = min(len(text), first + MOST_SHOWN)
        edges = [first, *(min(edge, last) for mark in marks for edge in mark), last]
        pieces = [Piece(text[edges[i] : edges[i + 1]], i % 2 == 1) for i in range(len(edges) - 1)]
        pieces = [Piece("… " * (first > 0), False), *pieces, Piece(" …" * (last < len(text)), False)]
        return [piece for piece in pieces if piece.text]

    def _marks(self, answer: Answer) -> list[tuple[int, int]]:
        text, marks = answer.text, list[tuple[int, int]]()
        starter = {line.strip() for line in self.cell.handed_out.splitlines()}
        lines = [line.strip() for line in text.split("\n")]
        for start, end in sorted(x for kind in self.shared for x in answer.spans(kind, self.shared[kind])):
            # A shared fragment may begin in the starter code.
            if lines[text.count("\n", 0, start)] in starter:
                continue
            if marks and _BETWEEN_TOKENS.fullmatch(text, marks[-1][1], start):
                start = marks.pop()[0]
            while text.startswith(")", end):
                end += 1
            marks.append((start, end))
        return marks


@dataclass(frozen=True)
class Finding:
    # Two folders, or one whose answers are like the public solutions.
    folders: tuple[str, ...]
    matches: list[Match]

    @property
    def strength(self) -> float:
        return sum(match.strength for match in self.matches)


def strongest_first(findings: Iterable[Finding]) -> list[Finding]:
    """The matches in each are put in that order too."""
    ordered = [Finding(x.folders, sorted(x.matches, key=lambda match: -match.strength)) for x in findings]
    return sorted(ordered, key=lambda finding: (-round(finding.strength, 6), finding.folders))
