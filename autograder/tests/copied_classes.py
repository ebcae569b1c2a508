"""Simulated classes, and the ways to copy in them, for the report on copied work.

The answers in `copied_work_answers.json` are model-written: three separate runs of a model, a, b and c,
each wrote as ten students. The report's limits were chosen on a and b.
"""

import ast
import io
import json
import re
import tokenize
from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

from gradschool.cells import Role
from gradschool.lessons.catalog import find_lesson
from gradschool.lessons.solutions import solution_in
from gradschool.submission.master import MasterNotebook

LESSONS = ("02_indexing", "04_padding")
_TESTS = Path(__file__).parent
_ANSWERS = _TESTS.parent / "benchmarks" / "copied_work_answers.json"
_METHODS = {"flip", "roll", "sum", "mean", "argmax", "clone", "scatter", "scatter_add", "index_add", "gather"}
_CHANCE_OF_REWRITE = 0.15
_CHANCE_OF_BANK = 0.15


@cache
def master_of(lesson):
    return MasterNotebook(find_lesson(lesson).path("source"))


@cache
def written_exercises(lesson):
    return {cell.name for cell in master_of(lesson).having(Role.ANSWER) if not cell.is_code}


def independent_class(lesson, writers="abc"):
    students = json.loads(_ANSWERS.read_text(encoding="utf-8"))[lesson]
    return {name: work for name, work in students.items() if name[0] in writers}


def public_work(lesson):
    work = {}
    for exercise in find_lesson(lesson).exercises:
        solution = solution_in(find_lesson(lesson).cell(Role.ANSWER, exercise.name).source)
        why = f"# Why: {solution.why}\n"
        work[exercise.name] = (
            solution.text if exercise.written else f"# Answer: {exercise.name}\n{why}{solution.text}"
        )
    return work


def disguised(lesson, work, rng, *, keep_words):
    """Renamed and reformatted. Without `keep_words`, it has no comment and no written answer."""
    written = written_exercises(lesson)
    return {
        name: text if name in written else _disguised_code(name, text, rng, keep_words)
        for name, text in work.items()
        if keep_words or name not in written
    }


def _disguised_code(exercise, code, rng, keep_comments):
    try:
        tree = ast.parse(code)
    except SyntaxError:
        return code if keep_comments else re.sub(r"(?<=\n) *#.*", "", code)
    functions = [x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef)]
    nodes = [node for function in functions for node in ast.walk(function)]
    local = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    local -= {x.arg for x in nodes if isinstance(x, ast.arg | ast.keyword)}
    names = {name: f"v{rng.randrange(1000)}_{number}" for number, name in enumerate(sorted(local))}
    if not keep_comments:
        code = f"# Answer: {exercise}\n{ast.unparse(_without_docstrings(tree))}"
    tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    # Without positions, every token is spaced anew.
    return tokenize.untokenize(
        (x.type, x.string if before.string == "." else names.get(x.string, x.string))
        for before, x in pairwise([tokens[0], *tokens])
    )


def _without_docstrings(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    return tree


def generated_class(lesson, size, rng, writers="abc"):
    """Each answer is drawn anew from the independent ones or the answer bank, and then varied."""
    students = list(independent_class(lesson, writers).values())
    bank, written = _bank(lesson), written_exercises(lesson)
    found = {f"g{number:03}": {} for number in range(size)}
    cells = master_of(lesson).having(Role.ANSWER)
    all_prose = {cell.name: [_words(x.get(cell.name, ""), cell) for x in students] for cell in cells}
    # Comments and written answers are random walks over the pairs of words that the students wrote.
    following = defaultdict(list)
    every_word = [word for prose in all_prose.values() for words in prose for word in words]
    for word, after in pairwise([*every_word, every_word[0]]):
        following[word].append(after)
    for name, prose in all_prose.items():
        for work in found.values():
            number = rng.randrange(len(students))
            if not (text := students[number].get(name)):
                continue
            words = [rng.choice(every_word)] if prose[number] else []
            while len(words) < len(prose[number]):
                words.append(rng.choice(following[words[-1]]))
            if name in written:
                work[name] = " ".join(words)
                continue
            code = rng.choice(bank[name]) if bank[name] and rng.random() < _CHANCE_OF_BANK else text
            comment = f"# {' '.join(words)}\n" if words else ""
            work[name] = f"# Answer: {name}\n{comment}{rewritten(code, rng)}"
    return found


def rewritten(code, rng):
    """With a few small changes of style, and no comments."""
    with suppress(SyntaxError):
        tree = _Rewriter(rng).visit(_without_docstrings(ast.parse(code)))
        return ast.unparse(ast.fix_missing_locations(tree))
    return code


def _words(text, cell):
    if not cell.is_code:
        return text.split()
    comments = re.findall(r'#(.*)|"""([^"]*)"""', text)
    return " ".join(x for x in map("".join, comments) if x not in cell.handed_out).split()


@cache
def _bank(lesson):
    bank = defaultdict(list)
    text = (_TESTS / "answers" / f"{lesson}.py").read_text(encoding="utf-8")
    for chunk in re.split(r"^# %% ", text, flags=re.MULTILINE)[1:]:
        bank[chunk.partition(":")[0]].append(chunk.partition("\n")[2])
    return bank


class _Rewriter(ast.NodeTransformer):
    """Makes small choices of style, each by chance."""

    def __init__(self, rng):
        self.rng = rng

    def now(self):
        return self.rng.random() < _CHANCE_OF_REWRITE

    def visit_Call(self, node):
        self.generic_visit(node)
        called = node.func
        if isinstance(called, ast.Attribute) and called.attr in _METHODS and self.now():
            if ast.unparse(called.value) != "torch":
                node.args.insert(0, called.value)
                called.value = ast.Name("torch")
            elif node.args:
                called.value = node.args.pop(0)
        return node

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if isinstance(node.op, ast.Mult) and self.now():
            node.left, node.right = node.right, node.left
        return node

    def visit_AugAssign(self, node):
        self.generic_visit(node)
        return ast.Assign([node.target], ast.BinOp(node.target, node.op, node.value)) if self.now() else node

    def visit_Return(self, node):
        self.generic_visit(node)
        if node.value and not isinstance(node.value, ast.Name) and self.now():
            return [ast.Assign([ast.Name("result")], node.value), ast.Return(ast.Name("result"))]
        return node
