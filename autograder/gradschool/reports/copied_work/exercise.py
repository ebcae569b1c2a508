"""A class's answers to one exercise, and how much it means when two of them are alike."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gradschool.reports.copied_work.evidence import Match
from gradschool.reports.copied_work.fragments import Answer, Fragment
from gradschool.reports.copied_work.tokens import Kind
from gradschool.submission.master import MasterCell


class _Scale(NamedTuple):
    # A higher power gives less to answers that are only partly alike.
    likeness_power: int
    per_fragment: float
    most_for_length: float


# One choice of method decides most of an answer's code, so its length says little. Words are free choices.
_SCALES = {Kind.CODE: _Scale(3, 1 / 8, 3), Kind.WORDS: _Scale(1, 1 / 3, math.inf)}
# Shorter answers are alike by chance, and get only a part of their rarity.
_LONG_ENOUGH = 20
_LEAST_LIKENESS = 0.25
# Weaker matches are left out, or enough exercises would add up to a finding for anybody.
LEAST_STRENGTH = 0.75
# With fewer answers than this, nothing can be known to be rare.
SMALLEST_CLASS = 5


class Exercise:
    def __init__(self, cell: MasterCell, title: str, answers: Mapping[str, Answer]) -> None:
        self.cell, self.title, self.answers = cell, title, answers
        # What more submissions have is not unusual. Even a small class can hold a ring of six.
        self.few = 6 + len(answers) // 10
        self.holders: dict[Kind, dict[Fragment, set[str]]] = {kind: defaultdict(set) for kind in Kind}
        for kind, holders in self.holders.items():
            for folder, answer in answers.items():
                for fragment in answer.own[kind]:
                    holders[fragment].add(folder)

    def match(self, pair: tuple[str, str], counted: set[Fragment]) -> Match | None:
        """It adds to `counted` what it counts: a habit that shows in every exercise is evidence once."""
        if pair[0] not in self.answers or pair[1] not in self.answers:
            return None
        a, b = self.answers[pair[0]], self.answers[pair[1]]
        shared, strength, with_it = {}, 0.0, []
        for kind in Kind:
            both = a.own[kind] & b.own[kind]
            if 2 * len(both) <= _LEAST_LIKENESS * (len(a.own[kind]) + len(b.own[kind])):
                continue
            holders = set.intersection(*sorted((self.holders[kind][x] for x in both), key=len))
            if len(holders) > self.few:
                continue
            whole = self._weight(kind, a.own[kind]) + self._weight(kind, b.own[kind])
            likeness = 2 * self._weight(kind, both) / whole
            found = self._strength(kind, both - counted, len(holders))
            found *= likeness ** _SCALES[kind].likeness_power
            if found >= LEAST_STRENGTH:
                shared[kind] = both
                strength += found
                with_it.append(holders)
                counted |= both
        if not shared:
            return None
        others = len(set.intersection(*with_it)) - 2, len(self.answers) - 2
        return Match(self.cell, self.title, strength, (a, b), shared, *others)

    def _strength(self, kind: Kind, fragments: frozenset[Fragment], holders: int) -> float:
        """Roughly the logarithm of the odds against two honest answers both having these fragments."""
        scale = _SCALES[kind]
        # What a third of the class has counts for nothing.
        rarity = max(0, math.log(len(self.answers) / (holders - 1) / 3))
        length = min(self._weight(kind, fragments) * scale.per_fragment, scale.most_for_length)
        return rarity * min(len(fragments) / _LONG_ENOUGH, 1) + length

    def _weight(self, kind: Kind, fragments: Iterable[Fragment]) -> float:
        """A fragment that only two answers have weighs 1, and one that all have weighs almost 0."""
        holders, size = self.holders[kind], len(self.answers) + 1
        total = math.fsum(math.log(size / len(holders[x])) for x in fragments)
        return total / math.log(max(size, SMALLEST_CLASS + 1) / 2)
