"""Finds the submissions that are like the solutions which ship with the course."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import median_high

from gradschool.cells import Role, marker_of
from gradschool.environment import all_course_roots
from gradschool.lessons.catalog import all_lessons
from gradschool.lessons.solutions import solution_in
from gradschool.problems.problem_sets import levels_in
from gradschool.reports.copied_work.evidence import Finding, Match, strongest_first
from gradschool.reports.copied_work.exercise import LEAST_STRENGTH, SMALLEST_CLASS, Exercise
from gradschool.reports.copied_work.fragments import Answer, Fragments, read_answer
from gradschool.reports.copied_work.tokens import Kind, variables_in

_NEEDED_BEYOND_CHANCE = 5.0
# The fewest of a solution's fragments, and the share of them, that an answer must have to be like it.
_FEWEST = 8
_SHARE = {Kind.CODE: 0.95, Kind.WORDS: 0.35}
_PER_CODE_FRAGMENT = 1 / 8
_PER_NAME = 1.0
# Less than is needed, so that code must be alike in several exercises.
_MOST_FROM_CODE = 3.0


def public_answer_cells(lesson_name: str) -> dict[str, str]:
    """By exercise. They come from the course as it ships, so an instructor's own solutions are not here."""
    lessons = [x for x in all_lessons() if x.name == lesson_name] if all_course_roots() else []
    sources = [cell.source for lesson in lessons for cell in lesson.master.cells]
    # The solutions of generated problems are for one made-up login, and fit no student's problem.
    if levels_in(sources):
        return {}
    return {mark.name: x for x in sources if (mark := marker_of(x)) and mark.role == Role.ANSWER}


def as_published(answer_cell: str) -> str:
    solution = solution_in(answer_cell)
    return f"# Why: {solution.why}\n{solution.text}" if solution.why else solution.text


def find_like_public(
    exercises: list[Exercise], cells: Mapping[str, str], given: Fragments, class_size: int
) -> list[Finding]:
    # More students give more coincidences.
    needed = _NEEDED_BEYOND_CHANCE + math.log(max(class_size, SMALLEST_CLASS)) / 2
    solutions = {
        x: read_answer(as_published(cells[x.cell.name]), given, is_code=x.cell.is_code)
        for x in exercises
        if x.cell.name in cells
    }
    alike = {x: {kind: _alike(x, solution, kind) for kind in Kind} for x, solution in solutions.items()}
    matches = defaultdict(list)
    for exercise, solution in solutions.items():
        elsewhere = Counter(f for x in alike if x is not exercise for kind in Kind for f in alike[x][kind])
        rarity = _rarity_in_honest_work(exercise, alike[exercise][Kind.CODE], elsewhere)
        most = min(_PER_CODE_FRAGMENT * len(solution.own[Kind.CODE]), _MOST_FROM_CODE)
        our_names = variables_in(solution.text) - variables_in(exercise.cell.handed_out)
        for folder, answer in exercise.answers.items():
            kinds = [kind for kind in Kind if folder in alike[exercise][kind]]
            shared = {kind: answer.fragments[kind] & solution.own[kind] for kind in kinds}
            # Where most of a class pastes, our code is not rare, but the names that we chose still tell.
            named_so = Kind.CODE in kinds and our_names <= variables_in(answer.text)
            for_code = min(max(rarity, _PER_NAME * len(our_names) * named_so), most)
            # Nobody writes our sentences by chance, so one exercise with them is enough.
            strength = sum(for_code if kind == Kind.CODE else needed + len(shared[kind]) for kind in kinds)
            if strength >= LEAST_STRENGTH:
                with_it = set.intersection(*(alike[exercise][kind] for kind in kinds))
                others = len(with_it) - 1, len(exercise.answers) - 1
                match = Match(exercise.cell, exercise.title, strength, (answer, solution), shared, *others)
                matches[folder].append(match)
    findings = (Finding((folder,), found) for folder, found in matches.items())
    return strongest_first(x for x in findings if x.strength >= needed)


def _alike(exercise: Exercise, solution: Answer, kind: Kind) -> set[str]:
    wanted = solution.own[kind]
    fewest = max(_FEWEST, _SHARE[kind] * len(wanted))
    return {folder for folder, x in exercise.answers.items() if len(x.fragments[kind] & wanted) >= fewest}


def _rarity_in_honest_work(exercise: Exercise, alike: set[str], alike_elsewhere: Counter[str]) -> float:
    """Pasting makes our code common, so it is counted in the half that is least like us elsewhere."""
    middle = median_high([alike_elsewhere[folder] for folder in exercise.answers] or [0])
    honest = {folder for folder in exercise.answers if alike_elsewhere[folder] <= middle}
    return math.log((len(honest) + 2) / (len(honest & alike) + 1))
