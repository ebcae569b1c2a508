"""Times `gradschool grade` beside unconfigured `nbgrader autograde`. With --scale, on 60 and 600 instead."""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from gradschool.classroom.creation import create_class
from gradschool.classroom.sample import answered
from gradschool.environment import usable_cores

STUDENTS = 60
# nbgrader takes the same time for each submission, so a few show its rate.
FOR_THE_PEER = 10
LESSONS = ["02_indexing", "03_functions"]
GRADE = [sys.executable, "-m", "gradschool", "grade"]
SCORES = """
select student_id, base_cell.name, auto_score from grade
join base_cell on base_cell.id = cell_id
join submitted_notebook on submitted_notebook.id = grade.notebook_id
join submitted_assignment on submitted_assignment.id = submitted_notebook.assignment_id
order by 1, 2"""


def make_class(root, lesson, students):
    create_class(root)
    solved = json.dumps(answered(lesson, solve=True))
    for number in range(students):
        folder = root / "submitted" / f"s{number:03}" / lesson
        folder.mkdir(parents=True)
        # Each student's code differs, so that no cache can flatter the result.
        (folder / f"{lesson}.ipynb").write_text(re.sub(r"(# Answer: \w+\\n)", rf"\1# s{number}\\n", solved))
    return root


def scores(root):
    with contextlib.closing(sqlite3.connect(root / "gradebook.db")) as database:
        return database.execute(SCORES).fetchall()


def seconds_for(command, root):
    start = time.perf_counter()
    subprocess.run(command, cwd=root, check=True, capture_output=True)
    return time.perf_counter() - start


def cpu_seconds(command, root):
    before = os.times()
    seconds_for([sys.executable, "-m", *command], root)
    return sum(os.times()[2:4]) - sum(before[2:4])


def seconds_and_peak_memory(command, root):
    """The peak, in MB, of the grader's resident size and of all its processes' proportional size."""
    start, own, everything = time.perf_counter(), 0, 0
    with psutil.Popen(command, cwd=root, stdout=subprocess.DEVNULL) as grader:
        while grader.poll() is None:
            with contextlib.suppress(psutil.Error):
                own = max(own, grader.memory_info().rss)
                family = [grader, *grader.children(recursive=True)]
                everything = max(everything, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.5)
    return time.perf_counter() - start, own / 2**20, everything / 2**20


def compare(scratch, lesson):
    ours = make_class(scratch / "ours", lesson, STUDENTS)
    theirs = shutil.copytree(ours, scratch / "theirs")
    (theirs / "nbgrader_config.py").unlink()
    for folder in sorted((theirs / "submitted").iterdir())[FOR_THE_PEER:]:
        shutil.rmtree(folder)
    # The short run is the one that a busy moment can spoil.
    copies = [shutil.copytree(ours, scratch / f"ours{number}") for number in range(2)]
    own = median(seconds_for([*GRADE, lesson], root) for root in [ours, *copies]) / STUDENTS
    autograde = [sys.executable, "-m", "nbgrader", "autograde", lesson]
    first = seconds_for(autograde, theirs)
    # The second run finds nothing to do, and so gives the start-up, which a whole class pays once.
    start_up = seconds_for(autograde, theirs)
    peer = (first - start_up) / FOR_THE_PEER + start_up / STUDENTS
    if not scores(theirs) or scores(ours)[: len(scores(theirs))] != scores(theirs):
        sys.exit("The scores differ.")
    print(f"| `{lesson}` | {own:.2f} s | {peer:.2f} s | {peer / own:.1f} |", flush=True)


def scale(scratch):
    print("| Submissions | Time | Each | The grader's memory | With its workers |\n|--:|--:|--:|--:|--:|")
    for students in (STUDENTS, 10 * STUDENTS):
        seconds, own, everything = seconds_and_peak_memory(
            [*GRADE, LESSONS[0]], make_class(scratch / str(students), LESSONS[0], students)
        )
        each = seconds / students
        print(f"| {students} | {seconds:.1f} s | {each:.2f} s | {own:.0f} MB | {everything:.0f} MB |")
    print("\n| Command | CPU time | Ratio to the first |\n|:--|--:|--:|")
    lesson, root = LESSONS[0], scratch / str(students)
    commands = [f"nbgrader export --assignment={lesson}", "gradschool export"]
    commands += [f"gradschool {x} {lesson}" for x in ("marks -o m.csv", "report", "feedback")]
    times = [median(cpu_seconds(command.split(), root) for _ in range(3)) for command in commands]
    for command, seconds in zip(commands, times, strict=True):
        print(f"| `{' '.join(command.split()[:2])}` | {seconds:.1f} s | {seconds / times[0]:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if "--scale" in sys.argv:
            scale(Path(folder))
        else:
            print(f"Time for each submission, on {usable_cores()} cores.\n")
            print("| Lesson | `gradschool grade` | `nbgrader autograde` | Ratio |\n|:--|--:|--:|--:|")
            for name in reversed(LESSONS):
                compare(Path(folder, name), name)
