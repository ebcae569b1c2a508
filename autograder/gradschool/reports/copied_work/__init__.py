"""Finds answers that share something unusual, with each other or with the public solutions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from gradschool.cells import Role
from gradschool.reports.copied_work.evidence import Finding
from gradschool.reports.copied_work.exercise import Exercise
from gradschool.reports.copied_work.fragments import fragments_in, read_answer
from gradschool.reports.copied_work.handouts import given_to_all, given_to_one
from gradschool.reports.copied_work.pairs import find_pairs
from gradschool.reports.copied_work.public import as_published, find_like_public, public_answer_cells
from gradschool.reports.copied_work.tokens import Kind
from gradschool.submission.master import MasterNotebook


@dataclass(frozen=True)
class CopiedWork:
    pairs: list[Finding]
    like_public: list[Finding]
    members: Mapping[str, Sequence[str]]
    has_public_solutions: bool


def find_copied_work(
    master: MasterNotebook,
    answers: Mapping[str, Mapping[str, str]],
    members: Mapping[str, Sequence[str]] = {},
    logins: Mapping[str, str] = {},
) -> CopiedWork:
    """`answers[folder][exercise]` is an answer cell's text. `members[folder]` names a team's students."""
    cells = master.having(Role.ANSWER)
    public = public_answer_cells(master.name)
    lesson = given_to_all(master)
    solutions = fragments_in(
        (text, cell.is_code)
        for cell in cells
        if cell.name in public
        for text in (public[cell.name], as_published(public[cell.name]))
    )
    known = {kind: lesson[kind] | solutions[kind] for kind in Kind}
    problems = {folder: given_to_one(master, logins.get(folder, "")) for folder in answers}
    exercises = []
    for cell in cells:
        read = cache(partial(read_answer, known=known, is_code=cell.is_code))
        untouched = read(cell.handed_out).fragments
        found = {folder: read(work[cell.name]) for folder, work in answers.items() if cell.name in work}
        found = {folder: x for folder, x in found.items() if x.fragments != untouched and x.text.strip()}
        for folder, answer in found.items():
            if problem := problems[folder].get(cell.name):
                found[folder] = answer.without(problem)
        title = master.titles.get(cell.name, cell.name)
        exercises.append(Exercise(cell, title, found))
    pairs = [
        pair
        for pair in find_pairs(exercises, len(answers))
        # A student who handed in alone and with a team has not copied from themself.
        if not set.intersection(*({*members.get(folder, [folder])} for folder in pair.folders))
    ]
    return CopiedWork(pairs, find_like_public(exercises, public, lesson, len(answers)), members, bool(public))
