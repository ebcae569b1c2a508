"""Keeps the sentences that name an exercise by its number true when the numbers change."""

import re

from nbformat import NotebookNode

_NUMBER = re.compile(r"(?<!### )\b([Ee]xercises? )(\d+)")
# A full stop inside code, as in `x.data`, does not end one.
_SENTENCE = re.compile(r"(?:`[^`\n]*`|[^.?!\n]|[.?!](?=[^\s*]))+[.?!]*\** *")
# The numbers of a range, or of another lesson's exercise, are left to the instructor.
_UNCLEAR = re.compile(r"[Ee]xercises \d|[Ll]esson \d")
_COMMENT = re.compile(r"(?<=# )exercise (\d+)$", re.MULTILINE)


def update_mentions(
    cells: list[NotebookNode], before: list[str], now: list[str]
) -> tuple[list[str], list[str]]:
    """From the exercises' names in order. Returns what was changed, and the sentences left to check."""
    numbers = {str(i): str(now.index(x) + 1) if x in now else "" for i, x in enumerate(before, start=1)}
    moved = {old: new for old, new in numbers.items() if old != new}
    changed, doubtful = [], []

    def in_comment(match: re.Match[str]) -> str:
        return f"exercise {new}" if (new := moved.get(match[1], match[1])) else "not in this lesson"

    def renumbered(match: re.Match[str]) -> str:
        return match[1] + new if (new := moved.get(match[2], match[2])) else "an exercise that was left out"

    def in_prose(sentence: str, is_prompt: bool) -> str:
        named = re.findall(r"\d+", sentence) if _UNCLEAR.search(sentence) else []
        named += [number for _, number in _NUMBER.findall(sentence)]
        if not _NUMBER.search(sentence) or moved.keys().isdisjoint(named):
            return sentence
        if _UNCLEAR.search(sentence):
            doubtful.append(sentence.strip())
            return sentence
        # A sentence of a prompt may hold a part of the task, so it stays.
        is_void = not is_prompt and all(moved.get(x) == "" for x in named)
        new = "" if is_void else _NUMBER.sub(renumbered, sentence)
        changed.append(f"“{sentence.strip()}” " + (f"is now “{new.strip()}”" if new else "was deleted."))
        return new

    for cell in cells:
        if cell.cell_type == "code":
            cell.source = _COMMENT.sub(in_comment, cell.source)
            continue
        lines = cell.source.split("\n")
        for place, line in enumerate(lines):
            for sentence in _SENTENCE.findall(line) if _NUMBER.search(line) else []:
                lines[place] = lines[place].replace(
                    sentence, in_prose(sentence, "nbgrader" in cell.metadata), 1
                )
        cell.source = "\n".join(lines)
    return changed, doubtful
