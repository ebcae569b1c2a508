"""Finds answers that share something unusual, with each other or with the public solutions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from gradschool.cells import Role
from gradschool.reports.copied_work.evidence import Finding
from gradschool.reports.copied_work.fragments import fragments_in, handed_out, read_answer
from gradschool.reports.copied_work.pairs import Exercise, find_pairs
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
) -> CopiedWork:
    known = fragments_in(handed_out(master))
    exercises = []
    for cell in master.having(Role.ANSWER):
        read = cache(partial(read_answer, known=known, is_code=cell.is_code))
        found = {folder: read(work[cell.name]) for folder, work in answers.items() if cell.name in work}
        found = {folder: answer for folder, answer in found.items() if any(answer.fragments.values())}
        exercises.append(Exercise(cell.name, master.titles.get(cell.name, cell.name), found))
    return CopiedWork(find_pairs(exercises, len(answers)), [], members, False)
