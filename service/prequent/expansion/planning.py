"""From a formula and options to the plan of what to fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from prequent.engine.clock import Span
from prequent.errors import UsageError
from prequent.expansion.design import OUTCOME, Column, filled, is_categorical, is_text
from prequent.expansion.formula import (
    TREND,
    Formula,
    Term,
    Variable,
    parse_formula,
    parse_terms,
    variables_of,
)
from prequent.expansion.options import ExpandOptions, Family
from prequent.expansion.structures import (
    Structure,
    checked_links,
    expanded_structures,
    listed_structures,
    parse_structure,
)
from prequent.expansion.weighing import Plan

_HOUR = 3_600_000_000
_SEASONS = {Span(1, "mo"): 12, Span(3, "mo"): 4, Span(1, "d"): 7, Span(_HOUR, "us"): 24}


@dataclass(frozen=True)
class Request:
    """The formula, with the structures that were `listed` and the terms to be `kept`."""

    formula: Formula
    listed: list[Structure]
    kept: tuple[Term, ...]
    options: ExpandOptions

    @classmethod
    def parse(cls, text: str, options: ExpandOptions, column: Callable[[str], str]) -> Request:
        formula = parse_formula(text, column)
        listed = [parse_structure(each, column) for each in options.get("structures", ())]
        kept = parse_terms(" + ".join(options.get("keep", ())), column)
        if listed and formula.terms:
            raise UsageError("--structure gives the terms, so the formula is the outcome alone.")
        if formula.size and ("se" in options or options.get("errors") == "power"):
            raise UsageError("--errors power and --se are for measurements, not for counts.")
        request = cls(formula, listed, kept, options)
        for variable in request.variables:
            request._check(variable)
        return request

    def _check(self, variable: Variable) -> None:
        if "time" not in self.options and (variable.lag or variable.period):
            raise UsageError(f"{variable} needs a time series. Name its times with --time.")
        if variable.column == self.formula.outcome and not variable.lag:
            raise UsageError(f"{variable.column!r} is the outcome, so it cannot also be a term.")
        plain = variable.period or variable == Variable(TREND)
        if "time" in self.options and variable.column == TREND and not plain:
            raise UsageError(f"Time has no {variable}. Use time, time^2 or season(12).")

    @property
    def terms(self) -> list[Term]:
        named = [term for each in self.listed for term in each.terms]
        return list(dict.fromkeys([*(self.formula.terms or ()), *self.kept, *named]))

    @property
    def variables(self) -> list[Variable]:
        return variables_of(self.terms)

    def with_usual_terms(self, step: Span) -> Request:
        """A series with no terms gets a trend, two lags, and the season that its step implies."""
        if self.formula.terms is not None or self.listed:
            return self
        transform = "log1p" if self.options.get("family") == "poisson" else ""
        usual = [Variable(TREND), *(Variable(self.formula.outcome, k, transform) for k in (1, 2))]
        if step in _SEASONS:
            usual.append(Variable(TREND, transform="factor", period=_SEASONS[step]))
        terms = tuple(Term((variable,)) for variable in usual)
        return replace(self, formula=replace(self.formula, terms=terms))

    def family(self, outcomes: Column) -> Family:
        """A rolled expansion never goes by the outcomes, since most of them came later."""
        options = self.options
        if self.formula.size and options.get("family") == "normal":
            raise UsageError("outcome/size is for counts. Give --family binomial or poisson.")
        expanded = "se" in options or "errors" in options or "time" in options
        binary = not expanded and set(outcomes[filled(outcomes)].tolist()) == {0, 1}
        return options.get("family", "binomial" if self.formula.size or binary else "normal")

    def plan(self, columns: Mapping[str, Column]) -> Plan:
        options, family = self.options, self.family(columns[OUTCOME])
        flat = [v for v in self.variables if is_categorical(v, columns[v.column])]
        for variable in flat:
            if is_text(columns[variable.column]) and variable.transform not in ("", "factor"):
                raise UsageError(f"{variable} needs numbers, and that column holds text.")
        links = self._links(family)
        if self.listed:
            structures = listed_structures(self.listed, links)
        else:
            order = options.get("order")
            structures = expanded_structures(
                self.terms, links, order=order, kept=self.kept, flat=flat
            )
        return Plan(
            structures,
            bool(self.listed),
            # A forecast's own time is always past the data, which goes without saying.
            [v for v in self.variables if v.column != TREND or "time" not in options],
            family,
            "measured" if "se" in options else options.get("errors", "normal"),
            options.get("predict", "next"),
            options.get("evidence", "bic"),
        )

    def _links(self, family: Family) -> list[str]:
        chosen = self.options.get("links", ())
        named = [*chosen, *(each.link for each in self.listed if each.link)]
        checked_links(named, family)
        if family != "poisson" or not self.formula.size:
            return checked_links(chosen, family)
        if set(named) - {"log"}:
            raise UsageError("An exposure needs the log link. Leave out the other links.")
        return ["log"]
