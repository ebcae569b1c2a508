"""Which cells a cell needs above it, read from their code."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from gradschool.cells import Marker, Role, marker_of
from gradschool.code_analysis import Code, analyse, syntax_tree

_OWN_SCOPE = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_NAMED_EXERCISES = re.compile(r"(?:\bneeds=|\bonce_passed\()\s*(\[[^]]*\]|\([^)]*\)|\w+)")


def _uses(node: ast.AST) -> Iterator[tuple[str, bool]]:
    """Each global name in the order of running, and whether it is read. Functions' bodies run later."""
    match node:
        case ast.Name(name, context):
            yield name, not isinstance(context, ast.Store)
        case ast.AugAssign(ast.Name(name)):
            yield name, True
        case ast.FunctionDef(name) | ast.ClassDef(name):
            yield name, False
        case ast.alias(name, other):
            yield other or name.partition(".")[0], False
        case _ if not isinstance(node, _OWN_SCOPE):
            children = list(ast.iter_child_nodes(node))
            for child in children[::-1] if isinstance(node, ast.Assign) else children:
                yield from _uses(child)


@lru_cache(maxsize=2048)
def _given_names(code: Code) -> frozenset[str]:
    """Those that it uses before it has defined them."""
    first_use = dict(reversed(list(_uses(syntax_tree(code)))))
    return (code.reads - code.binds) | {name for name, is_read in first_use.items() if is_read}


def _awaited_answers(source: str, sources: Sequence[str]) -> Iterator[Marker]:
    for listed in _NAMED_EXERCISES.findall(source):
        if listed.isidentifier():
            listed = " ".join(re.findall(rf"^{listed} = \[[^]]*\]", "\n".join(sources), re.MULTILINE))
        yield from (Marker(Role.ANSWER, name) for name in re.findall(r"""["']([\w-]+)["']""", listed))


def dependencies(sources: Sequence[str]) -> list[set[int]]:
    """For each cell's code, the places of the cells that it needs. Give "" for prose."""
    answers = {marker_of(source): place for place, source in enumerate(sources)}
    # For each name, the cell that last defined it and those that have changed it since.
    providers: dict[str, set[int]] = {}
    # Those that are no demonstration: the grader runs none, and a student may skip any.
    lasting: dict[str, set[int]] = {}
    star_imports, found = set[int](), []
    for place, source in enumerate(sources):
        needed = {answers[x] for x in _awaited_answers(source, sources) if x in answers}
        marker = marker_of(source)
        is_demo = marker is not None and marker.role == Role.DEMO
        if source and (code := analyse(source)):
            known = providers if is_demo else lasting
            needed = needed.union(star_imports, *(known.get(name, ()) for name in _given_names(code)))
            for table in [providers] if is_demo else [providers, lasting]:
                table |= {name: {place} for name in code.binds}
                table |= {name: {*table.get(name, ()), place} for name in code.changes}
            star_imports |= {place} if code.includes else set()
        found.append(needed - {place})
    return found
