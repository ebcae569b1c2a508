"""The handout and the Gradescope autograder. Those marked `install` use them in environments of their own."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import nbformat
import psutil
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient

from classes import (
    FULL,
    LESSON,
    USUAL,
    WRONG_FLIP,
    class_with,
    exported,
    flip_answer,
    grade,
    hand_in,
    insert,
    solved,
)
from commands import refusal, run, say
from environments import link_packages
from gradschool.cells import Role, marker_of
from gradschool.classroom.sample import answered
from gradschool.lms.gradescope.results import results_for
from lesson_runner import LESSONS, code_of

HIDDEN_MISS = "def flip_backward(grad_y, x, dims):\n    return grad_y.flip([d for d in (0, 1) if d in dims])"


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def reasons():
    """A stretch of each solution's explanation that JSON would not escape."""
    answers = [source for lesson in LESSONS for source in code_of(lesson, Role.ANSWER).values()]
    return [
        max(re.findall(r"[ !#-\[\]-~]+", re.search("# Why: .*", source)[0]), key=len) for source in answers
    ]


def test_a_handout_holds_no_solution_hidden_test_or_rubric(tmp_path):
    class_with(tmp_path, {})
    (tmp_path / "source" / LESSON / "data.txt").write_text("mine")
    say(tmp_path, "handout", *LESSONS, "-o", "h.zip")
    files = contents(tmp_path / "h.zip")
    assert {name.split("/")[0] for name in files} == {
        *(f"{lesson}.ipynb" for lesson in LESSONS),
        *("gradschool", "README.md", "requirements.txt", "environment.yml", "data.txt"),
    }
    assert not [name for name in files if re.match("gradschool/(grading|lessons|lms|cli)", name)]
    notebooks = "".join(text for name, text in files.items() if name.endswith(".ipynb"))
    assert not re.search("# Why: |begin_hidden|t\\.hidden|MARK SCHEME", notebooks)
    assert not [why for why in reasons() for text in files.values() if why in text]
    assert "scikit-image" in files["requirements.txt"]
    say(tmp_path, "handout", "2", "-o", "h.zip")
    assert "scikit-image" not in contents(tmp_path / "h.zip")["environment.yml"]
    assert "no name for a zip" in refusal(tmp_path, "handout", "2", "-o", "gradebook.db")


def test_a_mistyped_delimiter_stops_the_handout(tmp_path):
    master = class_with(tmp_path, {}, lessons=[LESSON]) / "source" / USUAL
    master.write_text(master.read_text("utf-8").replace("HIDDEN TESTS", "Hidden  Tests", 2), "utf-8")
    assert "BEGIN HIDDEN TEST" in refusal(tmp_path, "handout", "2", "-o", "h.zip")
    assert not (tmp_path / "h.zip").exists()


@pytest.mark.install
def test_a_handout_works_without_gradschool_and_what_comes_back_is_graded(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # Between them, these import all of the toolkit's packages.
    lessons = [LESSON, "07_clinic", "10_stereo"]
    root, home = class_with(tmp_path / "class", {}, lessons), tmp_path / "home"
    python = link_packages(tmp_path / "venv", ["torch", "matplotlib", "ipywidgets", "ipykernel"])
    for absent in ("gradschool", "nbformat", "skimage"):
        assert subprocess.run([python, "-c", f"import {absent}"], cwd=tmp_path, check=False).returncode
    say(root, "handout", *lessons, "-o", "h.zip")
    zipfile.ZipFile(root / "h.zip").extractall(home)
    for lesson in lessons:
        if lesson == "10_stereo":
            link_packages(tmp_path / "venv", ["scikit-image"])
        work = nbformat.read(home / f"{lesson}.ipynb", as_version=4)
        for cell, done in zip(work.cells, answered(lesson, solve=True).cells, strict=True):
            if (marker := marker_of(cell.source)) and marker.role == Role.ANSWER:
                cell.source = done.source
        work.cells = [x for x in work.cells if not x.source.startswith("# Demo: train")]
        nbformat.write(work, home / f"{lesson}.ipynb")
        kernel = KernelManager(client_class="jupyter_client.asynchronous.AsyncKernelClient")
        kernel.kernel_spec.argv[0] = str(python)
        NotebookClient(work, km=kernel).execute(cwd=home, cleanup_kc=True)
        assert not set("○✗") & set(work.cells[-1].outputs[-1].data["text/plain"])
        nbformat.write(work, home / f"{lesson}.ipynb")
    (tmp_path / "inbox").mkdir()
    shutil.make_archive(tmp_path / "inbox/ada", "zip", home)
    for lesson in lessons:
        say(root, "collect", lesson, tmp_path / "inbox")
    grade(root)
    rows = [line.replace('"', "").split(",") for line in say(root, "export").splitlines()[1:]]
    assert [(row[1], int(row[4]) - int(row[2]), row[6]) for row in rows] == [(x, 3, "") for x in lessons]


@pytest.fixture
def autograder(tmp_path):
    """A class, and its autograder unpacked where the user nobody could reach it, as in Gradescope."""
    root = class_with(tmp_path, {}, lessons=[LESSON])
    assert f"{FULL} points" in say(root, "gradescope", "2", "-o", "autograder.zip")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        zipfile.ZipFile(root / "autograder.zip").extractall(Path(folder, "source"))
        yield Path(folder)


def test_the_autograder_has_its_scripts_at_the_top_and_no_solution(autograder, tmp_path):
    archive = zipfile.ZipFile(tmp_path / "autograder.zip")
    assert [archive.getinfo(name).external_attr >> 16 & 0o111 for name in ("setup.sh", "run_autograder")] == [
        0o111
    ] * 2
    assert not [why for why in reasons() for text in contents(archive.filename).values() if why in text]


def test_gradescope_shows_diagnoses_as_text_and_no_hidden_values(autograder, tmp_path):
    def results(student, work):
        hand_in(tmp_path, student, work)
        return results_for(autograder / "source/class", tmp_path / "submitted" / student, autograder)

    result = results("ada", solved(flip_answer(HIDDEN_MISS)))
    (missed,) = [test for test in result["tests"] if test["status"] == "failed"]
    assert (result["score"], missed["score"], missed["max_score"]) == (FULL - 1, 0, 1)
    assert "A hidden test found this, on several dimensions at once." in missed["output"]
    assert "(2, 3, 4)" not in missed["output"]
    assert (result["output_format"], result["test_output_format"]) == ("text", "text")
    assert "will be marked by a person" in result["output"]
    assert "cut short" in results("bo", "{")["output"]


def peak_megabytes(command, cwd):
    """Of all its processes together, with shared pages counted once, as a container counts them."""
    peak = 0
    with subprocess.Popen(command, cwd=cwd) as process:
        while process.poll() is None:
            try:
                family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
                peak = max(peak, sum(x.memory_full_info().pss for x in family))
            except psutil.Error:
                continue
            time.sleep(0.02)
    assert process.returncode == 0
    return peak / 2**20


@pytest.mark.install
def test_the_real_scripts_give_grades_scores_within_768_megabytes(autograder, tmp_path, monkeypatch):
    with monkeypatch.context() as bare:
        bare.delenv("PYTHONPATH", raising=False)
        # The system's Python, as in Gradescope's image: the user nobody cannot run one in a home folder.
        bare.setenv("PATH", os.defpath)
        if run("python3", "-V", cwd=tmp_path).stdout.startswith("Python {}.{}.".format(*sys.version_info)):
            # Spares pip the largest download. It still installs all the rest.
            link_packages(autograder / "source/venv", ["torch", "numpy", "matplotlib"], "python3")
        run("bash", autograder / "source/setup.sh", cwd=autograder)
    shutil.copy(autograder / "source/run_autograder", autograder)
    (autograder / "run_autograder").chmod(0o755)
    peeking = f"""
import os
for path in ["source/class/source/{USUAL}", "results/results.json"]:
    assert not os.access(os.path.join({str(autograder)!r}, path), os.R_OK)
def flip_backward(g, x, d):
    return g.flip(d)"""
    work = {
        "wrong": solved(flip_answer(WRONG_FLIP), insert("import os\nos._exit(1)")),
        "untouched": answered(LESSON),
        "peeking": solved(flip_answer(peeking)),
    }
    for student, notebook in work.items():
        hand_in(tmp_path, student, notebook, f"{LESSON}/my work (1).ipynb")
    grade(tmp_path)
    rows, commands = exported(tmp_path), [["./run_autograder"]]
    assert [rows[student]["auto_score"] for student in work] == ["27", "0", "28"]
    if os.geteuid() == 0:
        # In a chroot the kernel refuses user namespaces, as it does in Docker.
        (jail := tmp_path / "jail").mkdir()
        script = 'mount --rbind / "$0" && exec chroot "$0" "$1"'
        commands.append(["unshare", "--mount", "sh", "-c", script, jail, autograder / "run_autograder"])
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for command in commands:
        for student in work if command is commands[-1] else ["peeking"]:
            shutil.rmtree(autograder / "submission", ignore_errors=True)
            shutil.copytree(tmp_path / "submitted" / student / LESSON, autograder / "submission")
            peak = peak_megabytes(command, autograder)
            assert peak < 768
            print(f"{student}: {peak:.0f} MB")
            result = json.loads((autograder / "results/results.json").read_text())
            assert len(result["tests"]) == len(code_of(LESSON, Role.TEST))
            assert (
                sum(x["score"] for x in result["tests"])
                == result["score"]
                == int(rows[student]["auto_score"])
            )
    assert ((autograder / "results").stat().st_mode & 0o077 == 0) == (len(commands) == 2)


@pytest.mark.install
def test_the_set_up_works_where_python3_is_3_10_as_in_gradescopes_default_image(
    autograder, tmp_path, monkeypatch
):
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
    old, source = tmp_path / "python3.10", autograder / "source"
    channel = ["--override-channels", "-c", "conda-forge"]
    run(conda, "create", "--yes", "--quiet", "-p", old, *channel, "python=3.10", "pip", cwd=tmp_path)
    # Spares pip its downloads, which the test above tries.
    (source / "venv/lib/python{}.{}/site-packages".format(*sys.version_info)).mkdir(parents=True)
    link_packages(source / "venv", (source / "requirements.txt").read_text().split())
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", str(old / "bin"), prepend=os.pathsep)
    assert run("python3", "-V", cwd=tmp_path).stdout.startswith("Python 3.10.")
    run("bash", source / "setup.sh", cwd=autograder)
    assert (source / "venv/bin/python").resolve().is_relative_to(source / "python")

    command, user = ["bash", source / "run_autograder"], os.geteuid()
    if user == 0:
        # In a chroot the kernel refuses user namespaces, so the answers run as nobody.
        (jail := tmp_path / "jail").mkdir()
        script = 'mount --rbind / "$0" && exec chroot "$0" "$@"'
        command, user = ["unshare", "--mount", "sh", "-c", script, jail, *command], 65534
    answer = f"import os\nassert not {user == 65534} or os.getuid() == {user}\n{HIDDEN_MISS}"
    hand_in(tmp_path, "ada", solved(flip_answer(answer)))
    shutil.copytree(tmp_path / "submitted/ada" / LESSON, autograder / "submission")
    run(*command, cwd=autograder)
    result = json.loads((autograder / "results/results.json").read_text())
    assert result["score"] == FULL - 1
    assert [x for x in result["tests"] if "A hidden test found this" in x["output"]]
