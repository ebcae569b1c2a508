"""Cuts answers into short overlapping runs of tokens, which are what two answers can share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from gradschool.reports.copied_work.tokens import MOST_CHARACTERS, Kind, Token, tokens_in

Fragment = tuple[str, ...]
Fragments = dict[Kind, frozenset[Fragment]]

LENGTH = {Kind.CODE: 6, Kind.WORDS: 4}


@dataclass(frozen=True, eq=False)
class Answer:
    text: str
    is_code: bool
    fragments: Fragments
    # Those that the writer could not have taken from a text that was known to them.
    own: Fragments

    def without(self, known: Fragments) -> Self:
        return replace(self, own={kind: self.own[kind] - known[kind] for kind in Kind})

    def spans(self, kind: Kind, wanted: frozenset[Fragment]) -> list[tuple[int, int]]:
        """Where these fragments are in the text. Few answers are shown, so it is read again."""
        tokens = tokens_in(self.text, is_code=self.is_code)[kind]
        starts = [start for start, fragment in enumerate(_cut(tokens, kind)) if fragment in wanted]
        places = {start + offset for start in starts for offset in range(LENGTH[kind])}
        return [tokens[place][1] for place in sorted(places)]


def read_answer(text: str, known: Fragments, *, is_code: bool) -> Answer:
    cut = {kind: _cut(tokens, kind) for kind, tokens in tokens_in(text, is_code=is_code).items()}
    return Answer(
        text[:MOST_CHARACTERS],
        is_code,
        fragments={kind: frozenset(cut[kind]) for kind in Kind},
        own={kind: _new(cut[kind], known[kind]) for kind in Kind},
    )


def fragments_in(texts: Iterable[tuple[str, bool]]) -> Fragments:
    """Each text comes with whether it is code."""
    read = [tokens_in(text, is_code=is_code) for text, is_code in texts]
    return {kind: frozenset(x for tokens in read for x in _cut(tokens[kind], kind)) for kind in Kind}


def _cut(tokens: Sequence[Token], kind: Kind) -> list[Fragment]:
    texts = [text for text, _ in tokens]
    return list(zip(*(texts[offset:] for offset in range(LENGTH[kind])), strict=False))


def _new(fragments: list[Fragment], known: frozenset[Fragment]) -> frozenset[Fragment]:
    """A short run that only joins one known fragment to the next is not new."""
    new: list[Fragment] = []
    run: list[Fragment] = []
    for fragment in fragments:
        if fragment not in known:
            run.append(fragment)
        elif run:
            new += run if len(run) >= len(fragment) else []
            run = []
    return frozenset(new + run)
