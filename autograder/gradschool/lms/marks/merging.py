"""Compares a row with the gradebook, and with what the gradebook had when the sheet was written."""

from collections.abc import Callable
from dataclasses import replace

from gradschool.classroom.markers import Marking
from gradschool.classroom.marking import GradedAnswer
from gradschool.errors import UserError
from gradschool.lms.marks.versions import Version, comment_digest, mark_digest


def merged(
    answer: GradedAnswer,
    given: Marking,
    version: Version | None,
    *,
    has_mark: bool,
    overwrite: bool,
    warn: Callable[[str], None],
) -> Marking | None:
    """What the gradebook should hold after the row; None if the row adds nothing."""
    now, present, name = answer.marking, Version.of(answer), f"`{answer.cell.name}`"
    # A row that was added by hand was not written from the gradebook, so it knew of no mark.
    before = version or present._replace(mark=mark_digest(None), comment=comment_digest(""))
    same_mark = mark_digest(given.mark) == present.mark
    repeats = same_mark and given.comment == now.comment
    # Only a row that showed the new answer can keep the old mark for it.
    is_old = before.answer != present.answer or (not version and answer.outdated)
    if repeats and (is_old or not has_mark):
        if has_mark and answer.outdated:
            warn(
                f"The answer to {name} has changed since this mark was given, so the row was passed over. "
                "Mark the new answer in a fresh sheet."
            )
        return None
    if before.answer != present.answer:
        raise UserError(
            f"The answer to {name} has changed since this sheet was written. "
            "Delete the row, and mark the new answer in a fresh sheet."
        )
    if not version and (answer.outdated if same_mark else not answer.verdict):
        raise UserError(
            f"It has no version, so it is not known which answer to {name} was marked. Use a fresh sheet."
        )
    if same_mark:
        given = replace(given, mark=now.mark)
    if overwrite:
        return given
    # Whoever imported a mark may correct it.
    own = now.marker == given.marker
    for what, typed, then, stored in (
        ("mark", mark_digest(given.mark), before.mark, present.mark),
        ("comment", comment_digest(given.comment), before.comment, present.comment),
    ):
        if typed == stored or then == stored:
            continue
        source = "in formgrader" if now.marker is None else f"by {now.marker or 'another sheet'}"
        has = f"{name} was given {_shown(now, what)} {source}, and this row has {_shown(given, what)}."
        if typed == then and version:
            warn(f"{has} The row is older, so it was passed over.")
            given = replace(given, **{what: getattr(now, what)})
        elif not own:
            raise UserError(f"{has} Empty the cell to keep that, or pass --overwrite.")
    return given


def _shown(marking: Marking, what: str) -> str:
    if what == "comment":
        return f"the comment “{marking.comment[:60]}”" if marking.comment else "no comment"
    return "no mark" if marking.mark is None else f"{marking.mark:g}"
