"""Reads the worked solution out of a master's answer cell."""

import re
from dataclasses import dataclass

from gradschool.cells import BEGIN_REPLACEMENT, BEGIN_SOLUTION, END_SOLUTION

_WHY = re.compile(r"^ *# Why: (.*\n(?: *#   .*\n)*)", re.MULTILINE)


@dataclass(frozen=True)
class Solution:
    text: str
    why: str


def solution_in(answer_cell: str) -> Solution:
    # Starter code is left out, and so is the cell's marker.
    source = answer_cell.rpartition(BEGIN_REPLACEMENT)[2].partition("\n")[2]
    why = " ".join(line.lstrip("# ") for match in _WHY.findall(source) for line in match.splitlines())
    lines = _WHY.sub("", source).splitlines()
    return Solution(
        "\n".join(x for x in lines if x.strip() not in (BEGIN_SOLUTION, END_SOLUTION)).strip(), why
    )
