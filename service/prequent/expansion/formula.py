"""Formulas such as `failures/trials ~ heat * log(load)`.

Nothing in one is ever evaluated. Each variable is matched against a closed set of patterns and
swapped for a placeholder, so the formula library sees only those and the operators.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

lazy from formulaic import Formula as Algebra
lazy from formulaic.errors import FormulaicError

from prequent.errors import UsageError

HIGHEST_ORDER = 6
TRANSFORMS = ("log", "log1p", "sqrt")
TREND = "time"

_LONGEST = 2000
_MOST_CROSSINGS = 6
_LONGEST_LAG = 1000

_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_RESPONSE = re.compile(rf"\s*({_NAME})\s*(?:/\s*({_NAME})\s*)?")
_CALL = r"\w+\s*\((?:`[^`]+`|[^()`]|\((?:`[^`]+`|[^()`])*\))*\)"
_TOKEN = re.compile(
    rf"\s*(?:(?P<operator>[+*:()]|1(?![\w.]))"
    rf"|(?P<variable>{_CALL}|{_NAME})(?:\s*(?:\^|\*\*)\s*(?P<order>\d+))?)\s*"
)
_GRAMMAR = (
    "Join terms with +, * or :. A term is x, x^2, log(x), log1p(x), sqrt(x), factor(x), lag(x, 1) "
    "or season(12). Put an unusual column name in `backticks`"
)


@dataclass(frozen=True, order=True)
class Variable:
    """A column, perhaps lagged, and then transformed or read as categories."""

    column: str
    lag: int = 0
    transform: str = ""
    period: int = 0

    def __str__(self) -> str:
        if self.period:
            return f"season({self.period})"
        return f"{self.transform}({self.source})" if self.transform else self.source

    @property
    def source(self) -> str:
        steps = f", {self.lag}" if self.lag > 1 else ""
        return f"lag({self.column}{steps})" if self.lag else self.column


@dataclass(frozen=True)
class Term:
    """A product of variables, or one variable's polynomial. `order` is 0 where none was stated."""

    variables: tuple[Variable, ...]
    order: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return ":".join(map(str, self.variables)) + (f"^{self.order}" if self.order > 1 else "")


@dataclass(frozen=True)
class Formula:
    """`size` is the column of trials or of exposure. `terms` is None where there is no `~`."""

    outcome: str
    size: str | None
    terms: tuple[Term, ...] | None


def parse_formula(text: str, column: Callable[[str], str]) -> Formula:
    """`column` gives the table's own name for one that the user wrote.

    >>> print(*parse_formula("y ~ a * log(b) + a^3", str).terms, sep=", ")
    a^3, log(b), a:log(b)
    """
    left, tilde, right = text.partition("~")
    response = _RESPONSE.fullmatch(left)
    if not response:
        raise UsageError(
            f"The formula {text[:80]!r} must start with the outcome's column, as in 'sales ~ "
            "price' or 'failures/trials ~ heat'. Put an unusual column name in `backticks`."
        )
    outcome, size = (name and column(name.strip("`")) for name in response.groups())
    return Formula(outcome, size, parse_terms(right, column) if tilde else None)


def parse_terms(text: str, column: Callable[[str], str]) -> tuple[Term, ...]:
    """The terms besides the constant, which every structure has."""
    if len(text) > _LONGEST or text.count("*") + text.count(":(") > _MOST_CROSSINGS:
        raise UsageError(
            f"A formula may have {_LONGEST:,} characters and {_MOST_CROSSINGS} crossings, such as "
            "a * b. Shorten it."
        )
    skeleton, atoms = _skeleton(text.strip(), column)
    try:
        products = [[str(factor) for factor in term.factors] for term in Algebra(skeleton)]
    except FormulaicError:
        raise UsageError(f"The terms {text.strip()!r} do not fit together. {_GRAMMAR}.") from None
    orders: dict[tuple[Variable, ...], int] = {}
    for names in products:
        factors = [atoms[name] for name in names if name in atoms]
        variables = tuple(sorted({factor.variables[0] for factor in factors}))
        order = max((factor.order for factor in factors), default=0)
        if order > 1 and len(variables) > 1:
            raise UsageError(f"{text.strip()!r} has a power in a product. Write x^2 + x:z.")
        if variables:
            orders[variables] = max(order, orders.get(variables, 0))
    return tuple(Term(variables, order) for variables, order in orders.items())


def variables_of(terms: Iterable[Term]) -> list[Variable]:
    return list(dict.fromkeys(variable for term in terms for variable in term.variables))


def _skeleton(text: str, column: Callable[[str], str]) -> tuple[str, dict[str, Term]]:
    """The text with a placeholder for each variable, and what each stands for."""
    parts, place = [], 0
    atoms: dict[str, Term] = {}
    while place < len(text):
        token = _TOKEN.match(text, place)
        if not token:
            raise UsageError(f"The formula cannot be read at {text[place:][:40]!r}. {_GRAMMAR}.")
        place = token.end()
        if token["operator"]:
            parts.append(token["operator"])
            continue
        order = _number(token["order"], "power", 1, HIGHEST_ORDER) if token["order"] else 0
        if parts and parts[-1] not in "+*:(":
            raise UsageError(f"An operator is missing before {token['variable']!r}. {_GRAMMAR}.")
        parts.append(f"v{len(atoms)}")
        atoms[parts[-1]] = Term((_variable(token["variable"], column),), order)
    if re.search(r"[\d)] [(1]", skeleton := " ".join(parts)):
        raise UsageError(f"An operator is missing in {text!r}. {_GRAMMAR}.")
    return skeleton, atoms


def _variable(text: str, column: Callable[[str], str]) -> Variable:
    if re.fullmatch(_NAME, text):
        return Variable(column(text.strip("`")))
    function, _, inside = (part.strip() for part in text[:-1].partition("("))
    if function == "season" and inside.isdecimal():
        return Variable(TREND, transform="factor", period=_number(inside, "season", 2, 366))
    if function == "lag" and (lag := re.fullmatch(rf"({_NAME})\s*(?:,\s*(\d+))?", inside)):
        return Variable(column(lag[1].strip("`")), _number(lag[2] or "1", "lag", 1, _LONGEST_LAG))
    if function in (*TRANSFORMS, "factor") and re.fullmatch(rf"{_NAME}|lag\s*\(.*\)", inside):
        return replace(_variable(inside, column), transform=function)
    raise UsageError(f"{text[:80]!r} is not a term that a formula may have. {_GRAMMAR}.")


def _number(text: str, what: str, least: int, most: int) -> int:
    if not least <= int(text) <= most:
        raise UsageError(f"The {what} is {text[:20]}, but it must be from {least} to {most:,}.")
    return int(text)
