"""A learner's own folder of lessons."""

import json
from pathlib import Path

import nbformat
from nbformat import v4

from gradschool.cells import fingerprint
from gradschool.errors import UserError
from gradschool.lessons.catalog import Lesson, all_lessons

CONTENTS = "00_contents.ipynb"

_PAGE = """\
# gradschool

The parts of PyTorch autograd where people get hurt. Take the lessons in order.

| Lesson | Exercises | Minutes |
|:--|--:|--:|
{rows}

Run a cell with **Shift+Enter**. Under each exercise is a test that says what is wrong with your answer, \
and the last cell of a lesson shows where you stand.

In a terminal (File ▸ New ▸ Terminal):

- `gradschool check` scores your saved notebooks, hidden tests included.
- `gradschool solution 1 3` shows the worked solution to lesson 1, exercise 3.

For a fresh copy of a lesson, rename its notebook and start the course again. Nothing is ever overwritten."""


def default_folder() -> Path:
    return Path() if Path(CONTENTS).is_file() else Path("gradschool-work")


def prepare(folder: Path) -> list[Path]:
    """Copies in the lessons that are not there yet, and returns them."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder for the lessons.")
    folder.mkdir(parents=True, exist_ok=True)
    lessons, copied = all_lessons(), []
    for lesson in lessons:
        target = folder / f"{lesson.name}.ipynb"
        try:
            with target.open("xb") as file:
                file.write(lesson.path("release").read_bytes())
        except FileExistsError:
            continue
        copied.append(target)
    _write_contents(folder / CONTENTS, lessons)
    return copied


def _write_contents(path: Path, lessons: list[Lesson]) -> None:
    rows = [
        f"| [{x.name[:2]} · {x.title}]({x.name}.ipynb) | {len(x.exercises)} | {x.minutes} |" for x in lessons
    ]
    page = _PAGE.format(rows="\n".join(rows))
    if path.exists() and _unedited_fingerprint(path) in (None, fingerprint(page)):
        return
    cell = v4.new_markdown_cell(page, id="contents", metadata={"editable": False, "deletable": False})
    metadata = {
        "kernelspec": lessons[0].release.metadata.kernelspec,
        "gradschool": {"contents": fingerprint(page)},
    }
    nbformat.write(v4.new_notebook(cells=[cell], metadata=metadata), path)


def _unedited_fingerprint(path: Path) -> str | None:
    """A new release lists its new lessons, unless the learner has written on the contents page."""
    try:
        notebook = json.loads(path.read_bytes())
        found = fingerprint("\n".join("".join(cell["source"]) for cell in notebook["cells"]))
        return found if found == notebook["metadata"]["gradschool"]["contents"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
