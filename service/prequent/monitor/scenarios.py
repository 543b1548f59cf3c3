"""Scenario probabilities: the priors, and what the outcomes have made of them."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from math import isclose
from typing import Unpack

import numpy as np
import polars as pl

from prequent.engine.clock import LATEST
from prequent.engine.timeline import Timeline
from prequent.errors import UsageError
from prequent.monitor.queries import query
from prequent.monitor.workspace import Workspace
from prequent.reporting.selection import Selection
from prequent.reporting.table import Table, stacked
from prequent.store import blocks, targets
from prequent.store import scenarios as stored

_COLUMNS = ("target", "as_of", "scenario", "prior", "probability")


def set_scenario(
    self: Workspace, name: str, *, prior: float, target: str | None = None
) -> list[str]:
    """Sets a scenario's prior probability, in every target or in one.

    Scenarios with none share what the others leave. Returns notes on anything that will
    keep the priors from being used as they were given.
    """
    if not 0 <= prior <= 1:
        raise UsageError(
            f"The prior is {prior:g}, but a probability lies between 0 and 1. "
            "Write it like 0.25 or 25%."
        )
    with self.database.write() as connection:
        chosen = None if target is None else targets.ensure(connection, target).id
        stored.set_prior(connection, name, prior, chosen, self.now())
        targets.touch(connection, None if chosen is None else [chosen])
        notes: list[str] = []
        known: set[str] = set()
        for each in targets.listing(connection, target).values():
            named = set(blocks.names_by_id(connection, each.id, "scenario").values()) - {""}
            known |= named
            if name in named:
                notes += _rescaling(each.name, named, stored.priors(connection, each.id))
    if name not in known:
        near = "".join(f" Did you mean {each!r}?" for each in get_close_matches(name, known, 1))
        notes.append(
            f"No forecast names {name!r} yet. Its prior is kept for those that will.{near}"
        )
    return notes


def _rescaling(target: str, named: set[str], priors: Mapping[str, float]) -> Iterator[str]:
    total, unset = sum(priors.get(name, 0) for name in sorted(named)), sorted(named - set(priors))
    lead, whole = f"The priors of {target!r} sum to {total:.4g}", isclose(total, 1)
    if unset and (whole or total > 1):
        yield (
            f"{lead}, which leaves nothing for {', '.join(unset)}. Until those have priors too, "
            "each gets the others' mean, and all are rescaled."
        )
    elif not (unset or whole):
        yield f"{lead}, so each round's are rescaled to sum to 1."


def scenarios(self: Workspace, *, history: bool = False, **selection: Unpack[Selection]) -> Table:
    """Each scenario's prior, and its probability given all that is known.

    With `history`, the probabilities at the first origin and whenever outcomes arrived.
    """
    with query(self, selection) as found:
        frames = []
        for view in found.views:
            if not any(blocks.names_by_id(view.connection, view.stored.id, "scenario").values()):
                continue
            timeline = Timeline(view.inputs())
            if (odds := timeline.odds) is None:
                continue
            heard = [odds.own.moments, *(evidence.moments for _, evidence in odds.shared)]
            moments = np.unique(np.concatenate([timeline.origins[:1], *heard]))
            moments = moments[(moments >= view.scope.first) & (moments <= view.scope.last)]
            table = odds.table(_offered(timeline, moments.tolist() if history else [LATEST]))
            shown = table.select(
                target=pl.lit(view.stored.name),
                as_of=view.scope.target.clock.show(table["moment"].replace(LATEST, None)),
                scenario=pl.Series(odds.names).gather(table["scenario"]),
                prior="scenario_prior",
                probability="probability",
            )
            frames.append(shown)
    return Table(stacked(frames, _COLUMNS))


def _offered(timeline: Timeline, moments: list[int]) -> pl.DataFrame:
    """At each moment, the scenarios of the newest round that had any."""
    named = pl.Series(timeline.roster.scenarios).gather(timeline.entries["scenario"]) != ""
    rounds = timeline.entries.filter(named).select("origin", "scenario").unique()
    occasions = pl.DataFrame({"moment": moments}, {"moment": pl.Int64}).with_row_index("occasion")
    origins = rounds.select("origin").unique().sort("origin")
    return occasions.join_asof(origins, left_on="moment", right_on="origin").join(rounds, "origin")
