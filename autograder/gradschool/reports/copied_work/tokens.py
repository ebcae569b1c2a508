"""Reads an answer as code and as words, without what renaming and reformatting change.

It uses patterns and no parser, because an answer may have syntax errors or magics.
"""

import keyword
import re
from enum import StrEnum

# The rest of a longer answer is not compared.
MOST_CHARACTERS = 20_000


class Kind(StrEnum):
    CODE = "code"
    # Of comments, docstrings and written answers.
    WORDS = "words"


# What is compared, and where it is in the text.
Token = tuple[str, tuple[int, int]]

_WORD = re.compile(r"\w+")
# Round brackets, commas and line breaks are passed over: formatters add and remove them.
_CODE = re.compile(
    r"""(?P<label>\#\ (?:Answer:\ \w+|YOUR\ CODE\ HERE))
    |(?P<words>\#[^\n]*|[rR]?\"\"\".*?(?:\"\"\"|\Z)|[rR]?'''.*?(?:'''|\Z))
    |(?P<string>"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    |(?P<attribute>\.\s*[^\W\d]\w*)
    |(?P<name>\w+)
    |(?P<sign>\.\.\.|[-+*/<>=!@&|%]=|\*\*|//|[^\s(),;\\])""",
    re.VERBOSE | re.DOTALL,
)
_DEFINITION = re.compile(r"\b(?:def|class) +(\w+)(?: *\(([^()]{0,500})\))?")
_PARAMETER = re.compile(r"(?:^|,)[\s*]*(\w+)")
_SET_ATTRIBUTE = re.compile(r"\b(?:ctx|self)\.(\w+)(?=[\w., ]{0,100}=[^=])")
_CALL = re.compile(r" *\(")
_KEPT = frozenset([*keyword.kwlist, "torch", "F", "np", "nn", "math"])


def _words_in(text: str, start: int = 0, end: int = MOST_CHARACTERS) -> list[Token]:
    return [(word[0].lower(), word.span()) for word in _WORD.finditer(text, start, end)]


def tokens_in(text: str, *, is_code: bool) -> dict[Kind, list[Token]]:
    text = text[:MOST_CHARACTERS]
    if not is_code:
        return {Kind.CODE: [], Kind.WORDS: _words_in(text)}
    code, words = [], []
    chosen = _chosen_names(text)
    for match in _CODE.finditer(text):
        group, token, (start, end) = match.lastgroup, match[0], match.span()
        if group == "words":
            words += _words_in(text, start, end)
        if group in ("words", "label"):
            continue
        if group == "name":
            token = chosen.get(token) or (token if token in _KEPT or _CALL.match(text, end) else "variable")
        elif group == "attribute":
            token = "." + token[1:].lstrip()
            token = chosen.get(token, token)
        elif group == "number":
            token = str(float(token))
        elif group == "string":
            token = '"' + token.strip("\"'")
        code.append((token, (start, end)))
    return {Kind.CODE: code, Kind.WORDS: words}


def variables_in(code: str) -> set[str]:
    return {
        code[slice(*span)] for token, span in tokens_in(code, is_code=True)[Kind.CODE] if token == "variable"
    }


def _chosen_names(code: str) -> dict[str, str]:
    """What stands for each name that the writer was free to choose. A parameter is known by its place."""
    chosen = {f".{name}": ".attribute" for name in _SET_ATTRIBUTE.findall(code)}
    for name, parameters in _DEFINITION.findall(code):
        chosen[name] = "definition"
        for place, parameter in enumerate(_PARAMETER.findall(parameters)):
            chosen.setdefault(parameter, f"parameter {place}")
    return chosen
