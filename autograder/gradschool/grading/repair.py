"""Turns a student's cells into a program: the lesson's set-up, their code in their order, and every test."""

from dataclasses import dataclass, field

from gradschool.cells import Role, has_written_answer
from gradschool.grading import pycode
from gradschool.grading.blueprint import Blueprint, Part
from gradschool.grading.reading import Cell
from gradschool.grading.recognition import Recognised, recognise


@dataclass(frozen=True, eq=False)
class Step:
    source: str
    # The lesson's cell that this is, or answers. None for other code of the student's.
    part: Part | None = None

    @property
    def role(self) -> Role | None:
        return self.part.role if self.part else None


@dataclass
class Program:
    blueprint: Blueprint
    steps: list[Step] = field(default_factory=list)
    # The text of each answer that was attempted, coded or written.
    answers: dict[Part, str] = field(default_factory=dict)
    # Repairs, for the record; and doubts, which a person should look at.
    notes: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)


def repair(cells: list[Cell], blueprint: Blueprint) -> Program:
    found, notes = recognise(cells, blueprint)
    program = Program(blueprint, notes=notes)
    _note_losses(program, found)
    own = [step for cell in found if cell.is_code and (step := _students_step(cell, program))]
    _assemble(program, own)
    for part in blueprint.having(Role.ANSWER):
        if not part.is_code:
            _find_written(program, part, found)
    present = {cell.part for cell in found} | program.answers.keys()
    if lost := [part.name for part in blueprint.having(Role.ANSWER) if part not in present]:
        program.flags.append(f"These answer cells are missing, and earn nothing: {', '.join(lost)}.")
    program.notes, program.flags = list(dict.fromkeys(program.notes)), list(dict.fromkeys(program.flags))
    return program


def _note_losses(program: Program, found: list[Recognised]) -> None:
    parts = [cell.part for cell in found]
    for role in (Role.SETUP, Role.TEST):
        if lost := [part.name for part in program.blueprint.having(role) if part not in parts]:
            program.notes.append(f"Missing {role.lower()} cells were restored: {', '.join(lost)}.")
    for part in program.blueprint.by_id.values():
        if part.role and parts.count(part) > 1:
            program.notes.append(f"The {part.role.lower()} cell `{part.name}` had been copied or split.")


def _students_step(cell: Recognised, program: Program) -> Step | None:
    """What the cell adds to the program. Tests and demonstrations are kept for now, to mark their places."""
    part = cell.part
    if part is None or part.role is None:
        return Step(cell.source)
    if cell.untouched:
        return Step(part.cell.source, part) if part.role in (Role.TEST, Role.DEMO) else None
    if part.role in (Role.ANSWER, Role.DEMO):
        return Step(cell.source, part if part.role == Role.ANSWER else None)
    program.notes.append(f"The {part.role.lower()} cell `{part.name}` had been edited, and was restored.")
    # What the student added to it, an import for instance, is still theirs.
    edited, original = pycode.analyse(cell.source), pycode.analyse(part.handed_out)
    known = original.statements if original else ()
    added = [
        x for x in (edited.statements if edited else ()) if x not in known and not x.startswith("@check.")
    ]
    return Step("\n".join(added)) if added else None


def _assemble(program: Program, own: list[Step]) -> None:
    blueprint = program.blueprint
    test_places = {step.part: place for place, step in enumerate(own) if step.role == Role.TEST}
    written_by_student = [(place, step) for place, step in enumerate(own) if step.role in (None, Role.ANSWER)]
    placed: list[tuple[float, Step]] = [
        (-2, Step(part.cell.source, part)) for part in blueprint.having(Role.SETUP)
    ]
    placed += written_by_student
    if _uses_demonstrations([step for _, step in written_by_student], blueprint):
        placed += [(place, step) for place, step in enumerate(own) if step.role == Role.DEMO]

    def versions(answer: Part | None) -> list[tuple[int, Step]]:
        names = {name for name, part in blueprint.answer_binding.items() if part is answer}
        return [
            (i, x)
            for i, x in written_by_student
            if (answer and x.part is answer) or names & pycode.binds(x.source)
        ]

    for test, answer in blueprint.answer_of.items():
        candidates = versions(answer)
        above = [(place, step) for place, step in candidates if place < test_places.get(test, -1)]
        if above or not candidates:
            place = test_places.get(test, len(own))
        else:
            place = candidates[-1][0]
            if test in test_places:
                program.notes.append(f"The test `{test.name}` was moved below its answer.")
        if answer and not candidates:
            # Another exercise's answer may have the same name, and must not stand in for this one.
            placed.append((place + 0.25, Step(answer.handed_out, answer)))
        placed.append((place + 0.5, Step(test.cell.source, test)))
        if answer and candidates:
            _record_answer(
                program, answer, [step for _, step in above or candidates], [x for _, x in candidates]
            )

    tested = set(blueprint.answer_of.values())
    for answer in blueprint.having(Role.ANSWER):
        if answer.is_code and answer not in tested:
            if steps := [step for _, step in versions(answer)]:
                _record_answer(program, answer, steps, steps)
            else:
                placed.append((-1, Step(answer.handed_out, answer)))
    program.steps = [step for _, step in sorted(placed, key=lambda pair: pair[0])]


def _record_answer(program: Program, answer: Part, counted: list[Step], every: list[Step]) -> None:
    names = pycode.binds(answer.handed_out)
    defining = [step for step in every if names & pycode.binds(step.source)]
    graded = [step for step in counted if step in defining][-1:]
    program.answers[answer] = "\n\n".join(x.source for x in counted if x in graded or x not in defining)
    if not any(step.part is answer for step in every):
        program.notes.append(f"The answer to `{answer.name}` was found outside its cell.")
    for step in defining if graded else []:
        shared = names & pycode.binds(step.source) & pycode.binds(graded[0].source)
        if shared and not pycode.same_code(step.source, graded[0].source):
            program.flags.append(
                f"`{answer.name}` has two different answers. The last one above its test counts."
            )


def _uses_demonstrations(steps: list[Step], blueprint: Blueprint) -> bool:
    """They are slow, so they run only if the student's code needs a name that one of them defines."""
    theirs = blueprint.names_bound_by(Role.DEMO) - blueprint.names_bound_by(Role.SETUP)
    return any(theirs & code.reads for step in steps if (code := pycode.analyse(step.source)))


def _find_written(program: Program, answer: Part, found: list[Recognised]) -> None:
    """Its own cells, with any new text between the question and the lesson's next cell."""
    parts = program.blueprint.parts
    question = parts[parts.index(answer) - 1]
    texts, beside = [], False
    for cell in found:
        beside = cell.part in (question, answer) or (beside and cell.part is None)
        # A code cell that holds only comments, or no Python at all, is prose.
        prose = cell.part or not cell.is_code or not getattr(pycode.analyse(cell.source), "statements", None)
        if beside and prose and not cell.untouched and has_written_answer(cell.source):
            texts.append(cell.source.replace(question.handed_out, ""))
            if cell.part is not answer:
                program.notes.append(f"Text for `{answer.name}` was found outside its cell.")
    if not texts and (texts := [cell.source for cell in found if not cell.is_code and cell.part is None]):
        program.notes.append(f"`{answer.name}` is blank, so the marker is shown the student's other text.")
    if texts:
        program.answers[answer] = "\n\n".join(dict.fromkeys(texts))
