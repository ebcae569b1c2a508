import random
import subprocess
import sys
from itertools import combinations

import nbformat
import pytest
from bs4 import BeautifulSoup

from copied_classes import disguised, generated_class, independent_class, master_of, public_work
from gradschool import solver
from gradschool.cells import Role
from gradschool.lessons.catalog import find_lesson
from gradschool.lessons.solutions import solution_in
from gradschool.problems import prompts
from gradschool.problems.problem_sets import plans_for
from gradschool.reports.copied_work import find_copied_work
from gradschool.reports.copied_work.tokens import Kind, tokens_in
from gradschool.reports.pages import template
from gradschool.submission.master import MasterNotebook

LESSON = "02_indexing"
WRITTEN = "answer_the_asker"
SENTENCES = (
    "Think of a cloakroom that hands every coat back by its ticket. Your hook shuffles the tickets once "
    "more, so everybody walks home in the coat of a stranger and nobody complains, since all coats fit."
)


@pytest.fixture
def answers():
    return independent_class(LESSON, "ab")


def found_in(answers, **options):
    return find_copied_work(master_of(LESSON), answers, **options)


def pairs_in(answers, **options):
    return [pair.folders for pair in found_in(answers, **options).pairs]


def copy_of(work, *, keep_words=True):
    return disguised(LESSON, work, random.Random(0), keep_words=keep_words)


def page_of(copies):
    return BeautifulSoup(template("copied_work.html").render(copies=copies), "html.parser")


def code_tokens(code):
    return [text for text, _ in tokens_in(code, is_code=True)[Kind.CODE]]


def test_names_layout_and_comments_do_not_change_the_code():
    one = "def f(ctx, g):\n    ctx.n = 1.0\n    out = g.flip('a', (0,))  # back\n    return out, ctx.n"
    other = 'def h(c, up):\n  """Why."""\n  ctx.k=1; r = (up\n  .flip("a", (0)))\n  return (r, c.k)'
    assert code_tokens(one) == code_tokens(other.replace("(c,", "(ctx,").replace("c.k", "ctx.k"))
    assert code_tokens(one) != code_tokens(one.replace("flip", "roll"))


@pytest.mark.parametrize("size", [0, 1, 2, 5, 10, 20])
def test_independent_work_is_not_listed(answers, size):
    found = found_in(dict(list(answers.items())[:size]))
    assert (found.pairs, found.like_public) == ([], [])


@pytest.mark.parametrize("keep_words", [True, False])
def test_a_renamed_and_reformatted_copy_is_found(answers, keep_words):
    answers["copier"] = copy_of(answers["b14"], keep_words=keep_words)
    assert answers["copier"]["convolve_backward"] != answers["b14"]["convolve_backward"]
    assert pairs_in(answers) == [("b14", "copier")]


def test_evidence_adds_up_over_the_exercises_of_a_partial_copy(answers):
    copied, listed = copy_of(answers["b14"], keep_words=False), []
    for name in ("convolve_backward", "pool_backward", "lookup_backward", "mask_backward"):
        answers["a05"][name] = copied[name]
        listed.append(pairs_in(answers))
    assert (listed[0], listed[-1]) == ([], [("a05", "b14")])


@pytest.mark.parametrize("size", [3, 6])
def test_every_pair_in_a_ring_is_found(answers, size):
    ring = ["b14", *(f"copier{number}" for number in range(size - 1))]
    answers |= dict.fromkeys(ring[1:], copy_of(answers["b14"]))
    assert sorted(pairs_in(answers)) == list(combinations(ring, 2))


def test_a_large_class_lists_the_copy_and_the_large_ring_and_no_others():
    answers = generated_class(LESSON, 200, random.Random(0), "ab")
    answers["copier"] = copy_of(answers["g000"])
    ring = {f"ring{number}": independent_class(LESSON)["b14"] | {WRITTEN: SENTENCES} for number in range(15)}
    pairs = pairs_in(answers | ring)
    assert [pair for pair in pairs if pair[0] not in ring] == [("copier", "g000")]
    assert {folder for pair in pairs for folder in pair} == {"copier", "g000", *ring}


@pytest.mark.parametrize(("holders", "pairs"), [(2, 1), (15, 0)])
def test_the_same_wording_is_evidence_only_if_few_have_it(answers, holders, pairs):
    for folder in list(answers)[:holders]:
        answers[folder][WRITTEN] = SENTENCES
    assert len(pairs_in(answers)) == pairs


def test_what_was_handed_out_is_no_evidence(answers):
    cells = master_of(LESSON).cells
    prompt = next(cell.handed_out for cell in cells if "Reply on the forum" in cell.handed_out)
    demonstration = next(cell.handed_out for cell in cells if "show.routes" in cell.handed_out)
    work = {cell.name: cell.handed_out for cell in cells if cell.role == Role.ANSWER}
    work |= {WRITTEN: prompt, "pool_backward": demonstration}
    found = found_in(answers | {"one": work, "other": work})
    assert (found.pairs, found.like_public) == ([], [])


def test_a_student_is_not_paired_with_their_own_team(answers):
    answers["team"] = answers["b14"]
    assert pairs_in(answers, members={"team": ["b14", "x"]}) == []
    page = page_of(found_in(answers, members={"team": ["x", "y"]}))
    assert page.summary.text.startswith("b14 and team (x, y):")


def test_a_third_of_the_class_pastes_the_public_solutions(answers):
    pasted = {f"paste{n}": copy_of(public_work(LESSON), keep_words=n % 2 == 0) for n in range(10)}
    found = found_in(answers | pasted)
    assert {x.folders[0] for x in found.like_public} == set(pasted)
    assert found.pairs == []


def test_one_public_comment_is_evidence_but_short_public_code_is_not(answers):
    public = public_work(LESSON)
    short = ("slice_backward", "flip_backward", "roll_backward", "read_twice", "writes_that_land")
    answers["short"] = copy_of({name: public[name] for name in short}, keep_words=False)
    answers["comment"] = {"roll_backward": public["roll_backward"]}
    (finding,) = found_in(answers).like_public
    assert (finding.folders, [match.what for match in finding.matches]) == (("comment",), ["comments"])


def test_an_instructors_own_solution_is_not_public(answers, tmp_path):
    path = tmp_path / "20_mine.ipynb"
    nbformat.write(find_lesson(LESSON).master, path)
    answers |= dict.fromkeys(["one", "other"], public_work(LESSON))
    found = find_copied_work(MasterNotebook(path), answers)
    assert ([pair.folders for pair in found.pairs], found.like_public) == ([("one", "other")], [])
    assert "public" not in page_of(found).text


def test_a_generated_problem_is_handed_out_and_its_solution_is_not_public():
    master = master_of("11_problem_set")

    def work(login, write):
        plans = plans_for(master.sources, login)
        return {name: write(plan) for name, plan in plans.items()}

    answers = {f"s{number}": work(f"s{number}", prompts.plain_starter) for number in range(8)}
    answers |= {"same_starters": answers["s0"]}
    answers |= dict.fromkeys(["one", "other"], work("example", solver.solution))
    logins = {x: x for x in answers} | {"same_starters": "s0", "one": "example", "other": "example"}
    found = find_copied_work(master, answers, logins=logins)
    assert ([pair.folders for pair in found.pairs], found.like_public) == ([("one", "other")], [])


@pytest.mark.parametrize(
    "text",
    ["def f(:\n\t%time '''x", "\x00\ud800 ² 1e999 ٣", "x = 1\n" * 200_000, "ctx.a, " * 9999, '"\\' * 9999],
    ids=["syntax", "characters", "huge", "attributes", "quotes"],
)
def test_any_text_can_be_an_answer(answers, text):
    answers["b14"] |= {"flip_column": text, "not_an_exercise": text}
    answers["copier"] = answers["b14"]
    assert pairs_in(answers) == [("b14", "copier")]


def test_the_page_marks_what_is_shared_and_keeps_students_text_as_text(answers):
    answers["<i>"] = {WRITTEN: f"<script>alert(1)</script> {SENTENCES}"}
    answers["other"] = {WRITTEN: f"{SENTENCES} Good luck!"}
    page = page_of(found_in(answers))
    (details,) = page.select("details:not([open])")
    assert page.find().attrs == {"id": "copied-work"}
    assert [x.text for x in details.select("figcaption")] == ["<i>", "other"]
    assert [x.text for x in details.select("pre")] == [answers[x][WRITTEN] for x in ("<i>", "other")]
    assert [x.text for x in details.select("mark")] == [SENTENCES.rstrip(".")] * 2
    assert "Of the 20 others who answered, none has" in " ".join(details.text.split())
    assert not page.select("script, i")
    assert "not proof" in page.text


def test_starter_code_is_not_marked(answers):
    answers["copier"] = answers["b14"]
    (match,) = (x for x in found_in(answers).pairs[0].matches if x.exercise == "pool_backward")
    assert [piece.text for piece in match.excerpt(0) if piece.shared] == [
        "dummy variable for which column is the max",
        "indicator = F.one_hot(x.argmax(dim=1), num_classes=2)",
        "return indicator * grad_y",
    ]


def test_the_page_is_bounded_and_begins_with_the_strongest():
    answers = {}
    for number in range(60):
        text = " ".join(f"w{number}x{word}" for word in range(1000 + 10 * number))
        answers[f"a{number}"] = answers[f"b{number}"] = {WRITTEN: text}
    page = page_of(found_in(answers))
    assert page.summary.text.startswith("a59 and b59")
    assert (len(page.select("details.finding")), len(page.select("li"))) == (25, 35)
    assert len(str(page)) < 100_000


def test_it_needs_no_torch():
    code = "import sys, gradschool.reports.copied_work; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_our_code_with_our_names_is_found_even_if_everybody_pastes_it():
    lesson = find_lesson("02")
    code = {x.name: solution_in(lesson.cell(Role.ANSWER, x.name).source).text for x in lesson.exercises[:-1]}
    found = find_copied_work(master_of(lesson.name), dict.fromkeys("abcdefgh", code))
    assert (len(found.like_public), found.pairs) == (8, [])
