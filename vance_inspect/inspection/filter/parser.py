"""From the text of a filter to a predicate on entries."""

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from vance_inspect.inspection.filter.ordinals import Nth
from vance_inspect.inspection.filter.terms import (
    FilterError,
    Predicate,
    Term,
    compile_search,
    compile_test,
)
from vance_inspect.protocol.text import quote

_MAX_DEPTH = 50


def compile_filter(text: str) -> tuple[Predicate, tuple[tuple[str, str], ...], FilterError | None]:
    """The `matches`, `terms` and `warning` of a Filter."""
    tree, warnings = syntax_tree(text), list[FilterError]()
    parts = [c for c in tree.children if isinstance(c, Tree)] if tree.data == "both" else [tree]
    if nth := next((p for p in parts if p.data == "test" and words_of(p)[0] == "nth"), None):
        rest = _compile(text, Tree("both", [p for p in parts if p is not nth]), 0, warnings)
        _, sign, value = (_term(text, t, warnings) for t in nth.children if isinstance(t, Token))
        predicate: Predicate = Nth(rest, sign, value)
    else:
        predicate = _compile(text, tree, 0, warnings)
    terms = tuple((name, value) for name, _, value in map(words_of, tree.find_data("test")))
    return predicate, terms, next(iter(warnings), None)


def syntax_tree(text: str) -> Tree[Token]:
    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        raise _explain(text, error) from None


def words_of(test: Tree[Token]) -> tuple[str, str, str]:
    """A test's field, operator and value, in lower case."""
    name, sign, value = (str(token).lower() for token in test.children)
    return name, sign, value.strip("'\"")


def compile_tree(text: str, tree: Tree[Token]) -> Predicate:
    return _compile(text, tree, 0, [])


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr")


def _compile(text: str, tree: Tree[Token], depth: int, warnings: list[FilterError]) -> Predicate:
    if depth > _MAX_DEPTH:
        raise FilterError(text, 1, f"A filter may nest at most {_MAX_DEPTH} levels deep.")
    terms = [_term(text, child, warnings) for child in tree.children if isinstance(child, Token)]
    if tree.data == "test":
        return compile_test(*terms)
    if tree.data == "search":
        return compile_search(terms[0])
    parts = [
        _compile(text, child, depth + 1, warnings)
        for child in tree.children
        if isinstance(child, Tree)
    ]
    if tree.data == "negation":
        return lambda entry: not parts[0](entry)
    combine = any if tree.data == "either" else all
    return lambda entry: combine(part(entry) for part in parts)


def _term(text: str, token: Token, warnings: list[FilterError]) -> Term:
    value, quoted = str(token), token.type == "QUOTED"
    if quoted:
        # Other backslashes stay, for they belong to a regex.
        value = value[1:-1].replace('\\"', '"') if value[0] == '"' else value[1:-1]
    return Term(value, quoted, text, (token.start_pos or 0) + 1, warnings)


def _explain(text: str, error: UnexpectedInput) -> FilterError:
    at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    position = len(text.rstrip()) if at_end else error.pos_in_stream or 0
    before, rest = text[:position].rstrip(), text[position:]
    if rest[:1] in ('"', "'"):
        advice = f"This quote is never closed. Add {rest[0]} at the end of the text."
    elif re.search(r"\w\s*(!?[=~]|[:<>]=?)$", before):
        advice = "A value is missing here, as in type:ping or latency>250."
    elif at_end and before.count("(") > before.count(")"):
        advice = "A parenthesis is still open. Add )."
    elif at_end:
        advice = "The filter ends too early. Add a test such as type:ping, or drop the last word."
    elif rest[0] in "&|!":
        advice = "Write and, or and not as words."
    elif rest[0] == ")" and before.count("(") <= before.count(")"):
        advice = "This parenthesis closes nothing. Remove it, or add (."
    else:
        advice = (
            f"Expected a test such as type:ping here. Quote {quote(rest[:20])} to search for it."
        )
    return FilterError(text, position + 1, advice)
