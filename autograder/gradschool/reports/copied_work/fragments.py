"""Cuts answers into short overlapping runs of tokens, which are what two answers can share."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gradschool.reports.copied_work.tokens import MOST_CHARACTERS, Kind, Token, tokens_in
from gradschool.submission.master import MasterNotebook

Fragment = tuple[str, ...]
Known = dict[Kind, set[Fragment]]

LENGTH = {Kind.CODE: 6, Kind.WORDS: 4}
_QUOTED_CODE = re.compile(r"`+([^`]+)`+")


@dataclass(frozen=True, eq=False)
class Answer:
    text: str
    is_code: bool
    fragments: dict[Kind, frozenset[Fragment]]
    # Those that the writer could not have taken from the lesson or its public solutions.
    own: dict[Kind, frozenset[Fragment]]

    def spans(self, kind: Kind, wanted: frozenset[Fragment]) -> list[tuple[int, int]]:
        """Where these fragments are in the text. Few answers are shown, so it is read again."""
        tokens = tokens_in(self.text, is_code=self.is_code)[kind]
        places = {
            start + offset
            for start, fragment in enumerate(_cut(tokens, kind))
            if fragment in wanted
            for offset in range(LENGTH[kind])
        }
        return [(tokens[place].start, tokens[place].end) for place in sorted(places)]


def read_answer(text: str, known: Known, *, is_code: bool) -> Answer:
    cut = {kind: _cut(tokens, kind) for kind, tokens in tokens_in(text, is_code=is_code).items()}
    return Answer(
        text[:MOST_CHARACTERS],
        is_code,
        fragments={kind: frozenset(cut[kind]) for kind in Kind},
        own={kind: _new(cut[kind], known[kind]) for kind in Kind},
    )


def fragments_in(texts: Iterable[tuple[str, bool]]) -> Known:
    """Each text comes with whether it is code."""
    known: Known = {kind: set() for kind in Kind}
    for text, is_code in texts:
        for kind, tokens in tokens_in(text, is_code=is_code).items():
            known[kind].update(_cut(tokens, kind))
    return known


def handed_out(master: MasterNotebook) -> list[tuple[str, bool]]:
    prose = [cell.handed_out for cell in master.cells if not cell.is_code]
    return [
        *((cell.handed_out, True) for cell in master.cells if cell.is_code),
        # Code is read as words too, because a written answer may quote it.
        *((cell.handed_out, False) for cell in master.cells),
        *((code, True) for text in prose for code in _QUOTED_CODE.findall(text)),
    ]


def _cut(tokens: Sequence[Token], kind: Kind) -> list[Fragment]:
    texts = [token.text for token in tokens]
    return list(zip(*(texts[offset:] for offset in range(LENGTH[kind])), strict=False))


def _new(fragments: list[Fragment], known: set[Fragment]) -> frozenset[Fragment]:
    """One that only joins the end of a known fragment to the start of another is not new."""
    new: list[Fragment] = []
    waiting: list[Fragment] = []
    for fragment in fragments:
        if fragment not in known:
            waiting.append(fragment)
            continue
        if len(waiting) >= len(fragment):
            new += waiting
        waiting = []
    return frozenset(new + waiting)
