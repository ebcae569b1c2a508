"""Finds the submissions that are like the solutions which ship with the course."""

import math
from collections import defaultdict
from collections.abc import Mapping

from gradschool.cells import Role, marker_of
from gradschool.environment import all_course_roots
from gradschool.lessons.catalog import all_lessons
from gradschool.lessons.solutions import solution_in
from gradschool.problems.problem_sets import levels_in
from gradschool.reports.copied_work.evidence import Finding, Match, strongest_first
from gradschool.reports.copied_work.exercise import Exercise
from gradschool.reports.copied_work.fragments import LENGTH, Answer, Fragments, read_answer
from gradschool.reports.copied_work.tokens import Kind

_NEEDED = 6.0
# The fewest of a solution's fragments, and the share of them, that an answer must have to be like it.
_FEWEST = {Kind.CODE: 8, Kind.WORDS: 8}
_SHARE = {Kind.CODE: 0.95, Kind.WORDS: 0.35}
# The most that code can give in one exercise, so that it takes several.
_MOST_FROM_CODE = 3.0


def public_answer_cells(lesson_name: str) -> dict[str, str]:
    """By exercise. They come from the course as it ships, so an instructor's own solutions are not here."""
    lessons = [x for x in all_lessons() if x.name == lesson_name] if all_course_roots() else []
    sources = [cell.source for lesson in lessons for cell in lesson.master.cells]
    if levels_in(sources):
        return {}
    return {mark.name: x for x in sources if (mark := marker_of(x)) and mark.role == Role.ANSWER}


def as_published(answer_cell: str) -> str:
    solution = solution_in(answer_cell)
    return f"# Why: {solution.why}\n{solution.text}" if solution.why else solution.text


def find_like_public(
    exercises: list[Exercise], cells: Mapping[str, str], handed_out: Fragments
) -> list[Finding]:
    solutions = {
        x: read_answer(as_published(cells[x.name]), handed_out, is_code=x.is_code)
        for x in exercises
        if x.name in cells
    }
    alike = {(x, kind): _alike(x, solution, kind) for x, solution in solutions.items() for kind in Kind}
    matches = defaultdict(list)
    for exercise, solution in solutions.items():
        elsewhere = [found for (x, _), found in alike.items() if x is not exercise]
        strengths = {
            Kind.CODE: _rarity(exercise, alike[exercise, Kind.CODE], elsewhere, len(solution.own[Kind.CODE]))
        }
        folders = alike[exercise, Kind.CODE] | alike[exercise, Kind.WORDS]
        for folder in folders:
            answer = exercise.answers[folder]
            shared = {k: answer.fragments[k] & solution.own[k] for k in Kind if folder in alike[exercise, k]}
            strengths[Kind.WORDS] = _NEEDED + len(shared.get(Kind.WORDS, ())) / LENGTH[Kind.WORDS]
            others = len(folders) - 1, len(exercise.answers) - 1
            strength = sum(strengths[kind] for kind in shared)
            match = Match(exercise.name, exercise.title, strength, (answer, solution), shared, *others)
            matches[folder].append(match)
    findings = [Finding((folder,), x) for folder, x in matches.items()]
    return strongest_first(x for x in findings if x.strength >= _NEEDED)


def _alike(exercise: Exercise, solution: Answer, kind: Kind) -> set[str]:
    wanted = solution.own[kind]
    fewest = max(_FEWEST[kind], _SHARE[kind] * len(wanted))
    return {folder for folder, x in exercise.answers.items() if len(x.fragments[kind] & wanted) >= fewest}


def _rarity(exercise: Exercise, alike: set[str], elsewhere: list[set[str]], length: int) -> float:
    """How seldom honest work has the solution's code.

    Pasting makes that code common, so it is counted in the half of the class that is least like the
    solutions in the other exercises.
    """
    counts = {folder: sum(folder in found for found in elsewhere) for folder in exercise.answers}
    middle = sorted(counts.values())[len(counts) // 2] if counts else 0
    honest = {folder for folder, count in counts.items() if count <= middle}
    return min(-math.log((len(honest & alike) + 1) / (len(honest) + 2)), length / 8, _MOST_FROM_CODE)
