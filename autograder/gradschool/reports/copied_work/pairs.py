"""Finds the pairs of submissions whose evidence, added over the exercises, is too much for chance."""

import heapq
import math
from collections import Counter, defaultdict
from itertools import combinations, pairwise

from gradschool.reports.copied_work.evidence import Finding, strongest_first
from gradschool.reports.copied_work.exercise import SMALLEST_CLASS, Exercise
from gradschool.reports.copied_work.fragments import Fragment
from gradschool.reports.copied_work.tokens import Kind

Pair = tuple[str, str]

_NEEDED_BEYOND_CHANCE = 3.5
# A submission is compared in full with this many others, which keeps the time linear in the class's size.
_MOST_PARTNERS = 8
# The first, rough count is in shared fragments.
_FOR_EQUAL_ANSWERS, _MOST_PER_EXERCISE, _WORTH_COMPARING = 6, 18, 12


def find_pairs(exercises: list[Exercise], class_size: int) -> list[Finding]:
    # More pairs give more coincidences.
    needed = _NEEDED_BEYOND_CHANCE + math.log(math.comb(max(class_size, SMALLEST_CLASS), 2))
    findings = []
    for pair in _worth_comparing(exercises):
        counted: set[Fragment] = set()
        matches = [match for exercise in exercises if (match := exercise.match(pair, counted))]
        findings.append(Finding(pair, matches))
    return strongest_first(x for x in findings if x.strength >= needed)


def _worth_comparing(exercises: list[Exercise]) -> set[Pair]:
    totals: Counter[Pair] = Counter()
    for exercise in exercises:
        for pair, count in _shared_counts(exercise).items():
            totals[pair] += min(count, _MOST_PER_EXERCISE)
    partners = defaultdict(list)
    for pair, total in totals.items():
        if total >= _WORTH_COMPARING:
            for folder in pair:
                partners[folder].append((total, pair))
    return {pair for found in partners.values() for _, pair in heapq.nlargest(_MOST_PARTNERS, found)}


def _shared_counts(exercise: Exercise) -> Counter[Pair]:
    groups: Counter[frozenset[str]] = Counter()
    for kind in Kind:
        groups.update(frozenset(x) for x in exercise.holders[kind].values() if 1 < len(x) <= exercise.few)
        # An answer may be rare as a whole, although each of its fragments is common.
        equal = defaultdict(set)
        for folder, answer in exercise.answers.items():
            equal[answer.own[kind]].add(folder)
        for fragments, folders in equal.items():
            if fragments and 1 < len(folders) <= exercise.few:
                groups[frozenset(folders)] += _FOR_EQUAL_ANSWERS
    counts: Counter[Pair] = Counter()
    for group, count in groups.items():
        # A chain is enough to name everybody in a large group.
        ordered = sorted(group)
        for pair in combinations(ordered, 2) if len(group) <= _MOST_PARTNERS + 1 else pairwise(ordered):
            counts[pair] += count
    return counts
