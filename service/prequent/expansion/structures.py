"""Which structural alternatives to fit (Draper, section 5.1)."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod

from prequent.errors import UsageError
from prequent.expansion.formula import HIGHEST_ORDER, Term, Variable, parse_terms
from prequent.expansion.options import Family

MOST_STRUCTURES = 500
LINKS: dict[Family, tuple[str, ...]] = {
    "normal": ("linear",),
    "binomial": ("logit", "probit", "cloglog", "loglog", "cauchit"),
    "poisson": ("log", "sqrt", "linear"),
}
USUAL_LINKS: dict[Family, int] = {"normal": 1, "binomial": 3, "poisson": 2}

_MOST_CANDIDATES = 100_000


@dataclass(frozen=True)
class Structure:
    link: str
    terms: tuple[Term, ...]

    def __str__(self) -> str:
        return f"{self.link}: {' + '.join(map(str, self.terms))}" if self.terms else "no effect"


def checked_links(links: Sequence[str], family: Family) -> list[str]:
    for link in links:
        if link not in LINKS[family]:
            raise UsageError(
                f"The {family} family has no link {link!r}. Choose from "
                f"{', '.join(LINKS[family])}, or give another --family."
            )
    return list(dict.fromkeys(links or LINKS[family][: USUAL_LINKS[family]]))


def parse_structure(text: str, column: Callable[[str], str]) -> Structure:
    """Reads a structure as its name is written. The link is "" where none is given."""
    known = "|".join(link for links in LINKS.values() for link in links)
    named = re.fullmatch(rf"\s*({known})\s*:(.*)", text, re.DOTALL)
    link, terms = named.groups() if named else ("", text)
    return Structure(link, () if terms.strip() == "no effect" else parse_terms(terms, column))


def listed_structures(given: Sequence[Structure], links: Sequence[str]) -> list[Structure]:
    """Those structures and no others. One that names no link has the first."""
    linked = [replace(each, link=each.link or links[0]) for each in given]
    by_content = {
        (each.terms and each.link, frozenset((t, max(t.order, 1)) for t in each.terms)): each
        for each in linked
    }
    return _within_limit(list(by_content.values()))


def expanded_structures(
    terms: Sequence[Term],
    links: Sequence[str],
    *,
    order: int | None,
    kept: Collection[Term],
    flat: Collection[Variable],
) -> list[Structure]:
    """Every link with every choice of terms and of their orders.

    A product needs those of its parts that the formula has. `flat` variables are never raised to
    a power. With no `order`, squares are tried unless they would pass the limit on structures.
    """
    if order is not None and not 1 <= order <= HIGHEST_ORDER:
        raise UsageError(f"The order is {order}, but it must be from 1 to {HIGHEST_ORDER}.")
    for highest in [order] if order else [2, 1]:
        choices = [range(term in kept, _top_order(term, highest, flat) + 1) for term in terms]
        if prod(map(len, choices)) > _MOST_CANDIDATES:
            continue
        sets = [
            tuple(replace(term, order=n) for term, n in zip(terms, orders, strict=True) if n)
            for orders in product(*choices)
        ]
        # With no terms the links all give one fit, which must not be counted several times.
        found = [
            Structure(link, chosen)
            for chosen in sets
            if _has_its_parts(chosen, terms)
            for link in (links if chosen else links[:1])
        ]
        if len(found) <= MOST_STRUCTURES:
            return found
    raise _too_many()


def _top_order(term: Term, highest: int, flat: Collection[Variable]) -> int:
    first = term.variables[0]
    if len(term.variables) > 1 or first in flat:
        return 1
    return term.order or (1 if first.transform or first.lag else highest)


def _has_its_parts(chosen: Sequence[Term], terms: Sequence[Term]) -> bool:
    return all(
        part in chosen
        for term in chosen
        if len(term.variables) > 1
        for part in terms
        if set(part.variables) < set(term.variables)
    )


def _within_limit(structures: list[Structure]) -> list[Structure]:
    if len(structures) > MOST_STRUCTURES:
        raise _too_many()
    return structures


def _too_many() -> UsageError:
    return UsageError(
        f"That makes more than {MOST_STRUCTURES} structures, which is the limit. Name the terms "
        "that are not in doubt with --keep, give one --link or a lower --order, or drop some terms."
    )
