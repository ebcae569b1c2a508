"""Finds the pairs of submissions that share what few others have."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import combinations
from statistics import median_low

from gradschool.reports.copied_work.evidence import Finding, Match, strongest_first
from gradschool.reports.copied_work.fragments import LENGTH, Answer, Fragment
from gradschool.reports.copied_work.tokens import Kind

# What more submissions have is not unusual. The bound also keeps the time linear in the class's size.
MOST_HOLDERS = 12
_NEEDED = 8.0


class Exercise:
    """The answers to one exercise, and how unusual each of their fragments is."""

    def __init__(self, name: str, title: str, answers: Mapping[str, Answer], *, is_code: bool) -> None:
        self.name, self.title, self.answers, self.is_code = name, title, answers, is_code
        self.holders: dict[Kind, dict[Fragment, list[str]]] = {kind: defaultdict(list) for kind in Kind}
        for folder, answer in sorted(answers.items()):
            for kind, holders in self.holders.items():
                for fragment in answer.own[kind]:
                    holders[fragment].append(folder)

    def rarity(self, holders: int) -> float:
        return math.log(len(self.answers) / max(holders - 1, 1)) if holders <= MOST_HOLDERS else 0

    def weight(self, kind: Kind, fragments: frozenset[Fragment]) -> float:
        return sum(self.rarity(len(self.holders[kind][x])) for x in fragments) / LENGTH[kind]

    def match(self, first: str, second: str, counted: set[Fragment]) -> Match | None:
        if first not in self.answers or second not in self.answers:
            return None
        a, b = self.answers[first], self.answers[second]
        shared, strength = {}, 0.0
        for kind in Kind:
            both = a.own[kind] & b.own[kind] - counted
            both = frozenset(x for x in both if len(self.holders[kind][x]) <= MOST_HOLDERS)
            if weight := self.weight(kind, both):
                likeness = 2 * weight / sum(self.weight(kind, x.own[kind]) for x in (a, b))
                strength += weight * likeness**2
                shared[kind] = both
                counted |= both
        if strength < 0.5:
            return None
        holders = median_low(len(self.holders[kind][x]) for kind in shared for x in shared[kind])
        return Match(self.name, self.title, strength, (a, b), shared, holders - 2, len(self.answers) - 2)


def find_pairs(exercises: list[Exercise], class_size: int) -> list[Finding]:
    needed = _NEEDED + 2 * math.log(max(class_size, 1))
    bounds: dict[tuple[str, str], float] = defaultdict(float)
    for exercise in exercises:
        for kind, holders in exercise.holders.items():
            groups = Counter(tuple(x) for x in holders.values() if 1 < len(x) <= MOST_HOLDERS)
            for group, count in groups.items():
                for pair in combinations(group, 2):
                    bounds[pair] += count * exercise.rarity(len(group)) / LENGTH[kind]
    findings = []
    for pair, bound in bounds.items():
        if bound >= needed:
            counted: set[Fragment] = set()
            matches = [match for x in exercises if (match := x.match(*pair, counted))]
            findings.append(Finding(pair, sorted(matches, key=lambda x: -x.strength)))
    return strongest_first([x for x in findings if x.strength >= needed])
