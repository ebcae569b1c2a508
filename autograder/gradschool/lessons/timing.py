"""Works out how long a lesson takes, and divides it into sittings. `course/syllabus.md` has the method."""

import re
from itertools import accumulate, combinations, pairwise

from nbformat import NotebookNode

from gradschool.cells import BEGIN_RUBRIC, Role, marker_of

WORDS_A_MINUTE = 130
MINUTES_A_DEMONSTRATION = 1.5
MINUTES_A_SITTING = 60
_MOST_SITTINGS = 6
SECTION = re.compile(r"^(?=## )", re.MULTILINE)
_NOTE = re.compile(r"(?:^---\n\n)?^\*\*Sitting \d+ of \d+: about .*\n*", re.MULTILINE)
_DERIVED_TIME = re.compile(
    r"\n*^\*\*Time:\*\* about \d+ minutes(?:, in \d+ sittings\. The first takes about \d+ minutes)?\.$",
    re.MULTILINE,
)
_STATED_MINUTES = re.compile(r"(?<=^\*\*Time:\*\* about )\d+(?= minutes)", re.MULTILINE)
_UNREAD = re.compile(rf"<details>.*?</details>|{BEGIN_RUBRIC}.*|\]\(http\S+\)", re.DOTALL)


def minutes_for(cell: NotebookNode) -> float:
    if marker := marker_of(cell.source):
        return MINUTES_A_DEMONSTRATION * (marker.role == Role.DEMO)
    words = len(_UNREAD.sub("", cell.source).split())
    return words / WORDS_A_MINUTE + cell.metadata.get("gradschool", {}).get("minutes", 0)


def _sittings(cells: list[NotebookNode], most: int = _MOST_SITTINGS) -> dict[int, int]:
    """The position of each sitting's first cell, and its minutes. They are as equal as the sections allow."""
    before = [0.0, *accumulate(map(minutes_for, cells))]
    sections = [
        i for i, x in enumerate(cells) if i and x.cell_type == "markdown" and SECTION.search(x.source)
    ]
    count = min(max(1, round(before[-1] / MINUTES_A_SITTING)), most, len(sections) + 1)

    def lengths(breaks: tuple[int, ...]) -> dict[int, float]:
        return {start: before[end] - before[start] for start, end in pairwise([0, *breaks, len(cells)])}

    best = min(map(lengths, combinations(sections, count - 1)), key=lambda x: sum(m**2 for m in x.values()))
    return {start: max(5, 5 * round(minutes / 5)) for start, minutes in best.items()}


def with_times(cells: list[NotebookNode], most: int = _MOST_SITTINGS) -> tuple[list[NotebookNode], int]:
    """The cells, with the time in the first and a note where each sitting begins; and the total minutes."""
    sittings = _sittings(cells, most)
    total, count = sum(sittings.values()), len(sittings)
    divided = f", in {count} sittings. The first takes about {sittings[0]} minutes" * (count > 1)
    cells[0].source += f"\n\n**Time:** about {total} minutes{divided}."
    for number, (start, minutes) in list(enumerate(sittings.items(), start=1))[1:]:
        note = (
            f"---\n\n**Sitting {number} of {count}: about {minutes} minutes.** This is a good place for a "
            "break. When you come back, click here and choose Run ▸ Run All Above Selected Cell."
        )
        cells[start].source = SECTION.sub(f"{note}\n\n", cells[start].source, count=1)
    return cells, total


def without_note(source: str) -> str:
    return _NOTE.sub("", source).rstrip() if _NOTE.search(source) else source


def sitting_starts(cells: list[NotebookNode]) -> list[int]:
    """The cells in which the second and later sittings begin. The first release's lessons have no notes."""
    noted = [i for i, x in enumerate(cells) if x.cell_type == "markdown" and _NOTE.search(x.source)]
    return noted if noted or "**Time:**" in cells[0].source else list(_sittings(cells))[1:]


def update_times(notebook: NotebookNode, before: list[NotebookNode]) -> None:
    """After cells were added or removed. `before` are the cells as they were."""
    about, first = notebook.metadata.get("gradschool", {}), notebook.cells[0]
    if "minutes" not in about:
        return
    if _DERIVED_TIME.search(first.source) or "**Time:**" not in first.source:
        first.source = _DERIVED_TIME.sub("", first.source)
        for cell in (x for x in notebook.cells if x.cell_type == "markdown"):
            cell.source = without_note(cell.source)
        # As in a build, the last cell is not counted.
        timed = [x for x in notebook.cells if x.get("id") != "standing"]
        is_one = about.get("one_sitting") and sum(map(minutes_for, timed)) < 2 * MINUTES_A_SITTING
        about["minutes"] = with_times(timed, 1 if is_one else _MOST_SITTINGS)[1]
    else:
        # The author stated the time, so it moves by as much as the lesson has changed.
        change = round(sum(map(minutes_for, notebook.cells)) - sum(map(minutes_for, before)))
        about["minutes"] = max(5, about["minutes"] + change)
        first.source = _STATED_MINUTES.sub(lambda old: str(max(5, int(old[0]) + change)), first.source)
