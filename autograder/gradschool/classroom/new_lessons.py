"""Adds a whole lesson to a class: one of the course's, or one from the instructor's own script."""

import copy
import re
from pathlib import Path

from gradschool.classroom.building import compile_own_lesson, private_seed, replace_master
from gradschool.classroom.editing import require_sound
from gradschool.classroom.folder import Classroom
from gradschool.errors import UserError
from gradschool.files import unused_path, write_whole
from gradschool.lessons.catalog import all_lessons, exercises_of, find_lesson, lessons_matching
from gradschool.lessons.problem_set import give_seed
from gradschool.lessons.script import ANY_HEADING, read_script

_EXERCISES_ADVICE = "To add exercises to a lesson, name it first: gradschool add LESSON FILE"


def add_course_lesson(classroom: Classroom, wanted: str) -> str:
    """Returns its name."""
    if not lessons_matching(wanted, [x.name for x in all_lessons()]):
        for name in lessons_matching(wanted, classroom.folders_with_notebooks()):
            _require_absent(classroom, name)
    lesson = find_lesson(wanted)
    _require_absent(classroom, lesson.name)
    master = copy.deepcopy(lesson.master)
    give_seed(master.cells, private_seed(classroom))
    replace_master(classroom, lesson.name, master)
    return lesson.name


def add_own_lesson(classroom: Classroom, script: Path, wanted: str) -> str:
    """Returns its name. `wanted` is that, or its number, or empty. The class keeps the script for `build`."""
    name = _name_for(classroom, script, wanted)
    _require_absent(classroom, name)
    if (number := name.partition("_")[0]).isdigit() and (
        rivals := lessons_matching(number, classroom.folders_with_notebooks())
    ):
        raise UserError(
            f"{rivals[0]} has the number {number} already. Choose another: gradschool add NN_name {script}"
        )
    master = compile_own_lesson(script, name)
    if not (exercises := [x.name for x in exercises_of(master)]):
        raise UserError(f"{script} holds no exercise. course/authoring.md shows how to write one.")
    give_seed(master.cells, private_seed(classroom))
    require_sound(classroom, name, master, exercises)
    replace_master(classroom, name, master)
    _keep_script(classroom, script, name)
    return name


def _require_absent(classroom: Classroom, name: str) -> None:
    # Some file systems do not tell capitals from small letters.
    if present := [x for x in classroom.folders_with_notebooks() if x.casefold() == name.casefold()]:
        raise UserError(
            f"The class has {present[0]} already, and it was left as it is. To replace it, first run "
            f"`gradschool drop {present[0]}`. To add to it, give a FILE of exercises or --problems."
        )


def _name_for(classroom: Classroom, script: Path, wanted: str) -> str:
    prose = [x.node for x in read_script(script) if x.node.cell_type == "markdown"]
    heading = next(filter(None, (ANY_HEADING.match(x.source) for x in prose[:1])), None)
    if not heading:
        lacking = f"There is no lesson {wanted!r}. The lessons are: {', '.join(classroom.masters)}."
        raise UserError(
            f"{lacking if wanted else _EXERCISES_ADVICE}\n"
            f"To be a new lesson, {script} must begin with `# %% [markdown]` and a heading `# NN · Title`."
        )
    stem_number, stem = re.findall(r"^(?:(\d+)_)?(.*)", script.stem)[0]
    number = wanted or stem_number or heading["number"]
    name = f"{number.zfill(2)}_{stem}" if number and number.isdigit() else wanted or stem
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name, re.ASCII):
        raise UserError(
            f"{name!r} is no name for a lesson. Use letters, digits and underscores: "
            f"gradschool add NN_name {script}"
        )
    return name


def _keep_script(classroom: Classroom, script: Path, name: str) -> None:
    kept, content = classroom.root / "course" / "lessons" / f"{name}.py", script.read_bytes()
    if kept.exists() and kept.read_bytes() != content:
        earlier = unused_path(classroom.root / "dropped" / f"{name}-script")
        write_whole(earlier / kept.name, kept.read_bytes())
    write_whole(kept, content)
    # Under its old name there, `build` would make a second lesson of it.
    if script.resolve().parent == kept.resolve().parent and not script.samefile(kept):
        script.unlink()
