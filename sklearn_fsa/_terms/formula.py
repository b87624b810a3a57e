"""Parse the right-hand side of a formula into terms, with a part for each predictor."""

import ast
import keyword
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any

from .._runtime import limits
from .smooth_call import SMOOTHS, read_smooth
from .term import Expression, Part, Source, Term, Variable, alias, smooth_of
from .variables import Variables, quote

_TOKEN = re.compile(
    r"""
    `(?P<quoted>(?:[^`\\]|\\.)*)`
    | "[^"]*" | '[^']*'
    | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?
    | (?P<word>[^\W\d][\w.]*)(?P<call>\s*(?:\(|=(?!=)))?
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_ALIAS = re.compile(r"_column(\d+)_")


class FormulaReader:
    """Reads formulas about some variables. A product lists them in the order of first mention."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        alone = {name: (position,) for position, name in enumerate(variables.column_names)}
        groups = zip(variables.names, variables.members, strict=True)
        self._known = [*alone.items(), *(each for each in groups if alone.get(each[0]) != each[1])]
        self._positions = {name: place for place, (name, _) in enumerate(self._known)}
        self._mentioned: dict[Variable, int] = {}

    def every_variable(self) -> Part:
        """Each group, and each column outside the groups, as a linear term."""
        return tuple(self.product([variable]) for variable in self._variables.members)

    def product(self, variables: Sequence[Variable]) -> Term:
        """The term that multiplies these variables."""
        for variable in variables:
            self._mentioned.setdefault(variable, len(self._mentioned))
        return tuple(sorted(variables, key=self._mentioned.__getitem__))

    def read(self, formula: str, parameters: Sequence[str], argument: str) -> list[Part]:
        """One part for each parameter. `argument` names the formula in errors."""
        if not isinstance(formula, str):
            raise ValueError(f"{argument} must be a string such as 'a + b | a', not {formula!r}.")
        try:
            texts = self._split(formula)
            if len(texts) > len(parameters):
                raise ValueError(
                    f"it has {len(texts)} parts, but the model has a predictor only for "
                    f"{', '.join(parameters)}. Remove a '|' and what follows it"
                )
            parts = [self._part(text) for text in texts]
        except ValueError as error:
            cause = str(error).removesuffix(".")
            raise ValueError(f"Cannot use {argument}={formula!r}: {cause}.") from None
        return parts + [()] * (len(parameters) - len(parts))

    def _split(self, formula: str) -> list[str]:
        """The parts in formulaic's syntax, with aliases for columns and with dots written out."""
        texts, depth = [""], 0
        for token in _TOKEN.finditer(formula.strip().removeprefix("~")):
            text = token[0]
            if text == "~" and depth == 0:
                raise ValueError("give only the right-hand side, since y is an argument of fit")
            if text == "|" and depth and re.search(r"(?<!\w)\(\s*1\s*$", texts[-1]):
                raise ValueError("for a random intercept, write random(g) in place of (1 | g)")
            if text == "|" and depth == 0:
                texts.append("")
            elif text == ".":
                limits.TERMS.check(len(names := self._variables.names), "it")
                everything = _sum([alias(self._positions[name]) for name in names])
                texts[-1] += f"({everything if len(texts) == 1 else texts[0].strip() or 1})"
            else:
                texts[-1] += (text := self._translate(token))
                depth += text.endswith(("(", "{")) - (text in (")", "}"))
        return texts

    def _translate(self, token: re.Match[str]) -> str:
        word = token["word"]
        if token["quoted"] is not None:
            return self._alias(re.sub(r"\\(.)", r"\1", token["quoted"]))
        if word is None or token["call"]:
            return {"^": "**", "\n": " "}.get(token[0], token[0])
        is_python = keyword.iskeyword(word) or word.startswith("np.")
        return word if is_python and word not in self._positions else self._alias(word)

    def _alias(self, name: str) -> str:
        if name not in self._positions:
            nearest = get_close_matches(name, self._positions, n=1, cutoff=0)[0]
            raise ValueError(f"{name!r} is not in X. Write {quote(nearest)} if you meant that")
        return alias(self._positions[name])

    def _part(self, text: str) -> Part:
        from formulaic import Formula
        from formulaic.errors import FormulaicError

        from .expansion import bounded_parser

        try:
            parsed: Any = Formula(text, _ordering="none", _parser=bounded_parser())
            products = [[factor.expr for factor in term.factors] for term in parsed]
        except (FormulaicError, SyntaxError, AttributeError) as error:
            raise ValueError(self._restore(str(error).splitlines()[0]).rstrip(".")) from None
        limits.TERMS.check(len(products) - 1, "it")
        limits.ORDER.check(max(map(len, products), default=0), "it")
        if ["1"] not in products:
            raise ValueError("every predictor has an intercept, so remove the '0' or '- 1'")
        for code in sorted({code for product in products for code in product}, key=_place(text)):
            if code != "1":
                self.product([self._variable(code)])
        return tuple(dict.fromkeys(self._term(codes) for codes in products if codes != ["1"]))

    def _term(self, codes: list[str]) -> Term:
        term = self.product([self._variable(code) for code in codes])
        if len(term) > 1 and any(smooth_of((variable,)) for variable in term):
            raise ValueError(
                f"{self._variables.name(term)} multiplies a smooth. For a smooth interaction, "
                "write ti(a, b), or s(a, by=g) for a curve in each level of a factor"
            )
        return term

    def _variable(self, code: str) -> Variable:
        if match := _ALIAS.fullmatch(code):
            return self._known[int(match[1])][1]
        name = self._restore(code)
        inputs = tuple(sorted({int(position) for position in _ALIAS.findall(code)}))
        if not inputs or inputs[-1] >= len(self._variables.column_names):
            raise ValueError(f"{name} must be computed from columns of X, and not from groups")
        match ast.parse(code, mode="eval").body:
            case ast.Call(func=ast.Name(id="offset")):
                raise ValueError(f"pass {name} to fit and predict, as offset=")
            case ast.Call(func=ast.Name(id=kind)) as call if kind in SMOOTHS:
                return (read_smooth(name, inputs, kind, call, self._source),)
            case ast.Call(func=ast.Name(id="bs")) if "extrapolation" not in code:
                # By default it would refuse any new row beyond the training rows' range.
                code = f"{code[:-1]}, extrapolation='extend')"
        return (Expression(name, inputs, code),)

    def _source(self, node: ast.expr) -> Source:
        return self._variable(ast.unparse(node))[0]

    def _restore(self, code: str) -> str:
        """The text with R's power sign, and with the columns' own names."""
        text = code.replace(" ** ", "^")
        return _ALIAS.sub(lambda match: quote(self._known[int(match[1])][0]), text)


def _sum(texts: list[str]) -> str:
    """Nested in halves, because formulaic copies the terms so far at each plus sign."""
    if (half := len(texts) // 2) < 2:
        return " + ".join(texts)
    return f"({_sum(texts[:half])}) + ({_sum(texts[half:])})"


def _place(text: str) -> Callable[[str], tuple[int, str]]:
    """A key that sorts variables by their first mention in `text`."""
    packed = re.sub(r"\s", "", text).replace('"', "'")
    # A column inside a call, as in log(a), is not a mention of the variable a.
    outside = r"(?<!\w\()(?<!,)"
    columns = {m[0]: m for m in reversed(list(re.finditer(outside + _ALIAS.pattern, packed)))}

    def place(code: str) -> tuple[int, str]:
        found = columns.get(code) or re.search(outside + re.escape(re.sub(r"\s", "", code)), packed)
        return (found.start() if found else len(packed)), code

    return place
