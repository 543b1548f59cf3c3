"""Stores a delivery in one transaction, and accounts for it."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import msgspec
import polars as pl
import sqlalchemy as sa

from prequent.engine.inputs import ModelRule
from prequent.engine.records import Delivery
from prequent.engine.settings import Target
from prequent.errors import InputError, PrequentError, Problem
from prequent.monitor import consignment
from prequent.monitor.accounting import Accounts, Doubt
from prequent.monitor.cohorts import Cohort, cohorts_of
from prequent.monitor.configuration import apply_settings
from prequent.monitor.depot import Depot
from prequent.monitor.events import Mixing
from prequent.monitor.workspace import stamp
from prequent.reporting.receipt import Receipt, TargetReceipt, account
from prequent.store import batches, blocks, models, targets
from prequent.store.batches import Batch
from prequent.store.blocks import OUTCOME, Part
from prequent.store.names import Names

_FRESH = pl.col("block").is_null()


def receive(
    connection: sa.Connection,
    delivery: Delivery,
    template: Batch,
    settings: Mapping[str, object],
    now: datetime,
    depot: Depot | None = None,
) -> Receipt:
    """`depot` has the records that were handed over as they were read."""
    with depot or Depot() as depot:
        depot.add([*delivery.forecasts, *delivery.outcomes])
        while True:
            # A source that clashes must leave no trace, so the others are stored again without it.
            with connection.begin_nested() as attempt:
                receipt = _Reception(connection, delivery, depot).store(template, settings, now)
                if receipt:
                    break
                attempt.rollback()
    _mark_benchmarks(connection, delivery.benchmarks, receipt, now)
    if not receipt.batches and receipt.problems:
        connection.rollback()
    return receipt


class _Reception:
    """One attempt to store the sources that have no problem so far."""

    def __init__(self, connection: sa.Connection, delivery: Delivery, depot: Depot) -> None:
        self._connection, self._delivery, self._depot = connection, delivery, depot
        self._refused = [n for n, source in enumerate(delivery.sources) if source.problems]
        self._tally = depot.tally(self._refused)
        self._clashes: dict[str, list[pl.DataFrame]] = {}
        self._batch_of: dict[int, int] = {}
        self._id_of: dict[int, int] = {}

    def store(
        self, template: Batch, settings: Mapping[str, object], now: datetime
    ) -> Receipt | None:
        """None if some sources clash. They are given their problems."""
        if self._tally.is_empty():
            return Receipt.of(self._delivery)
        self._record_batches(template, now)
        number = batches.newest_delivery(self._connection)
        settled = self._settle(settings, number)
        tally = self._with_ids(self._tally)
        stamped = {n: (t, stamp(self._connection, n, t, now)) for n, t in settled.items()}
        pairs = tally.select("target", "batch").unique().sort("target", "batch").iter_rows()
        batches.describe(self._connection, pairs, stamped)
        targets.touch(self._connection, list(settled))
        cohorts = cohorts_of(self._connection, settled, tally.filter(pl.col("form") != OUTCOME))
        names = Names(self._connection, settled)
        accounts = Accounts(self._connection, settled, names, number)
        mixing = Mixing(self._connection, tally)
        self._write(cohorts, names, accounts, mixing, restate=template.restated)
        if self._refuse(mixing):
            return None
        for cohort in cohorts:
            accounts.describe(cohort, cohort.own(tally))
        receipt = Receipt.of(self._delivery, self._batch_of)
        receipt.targets = self._close(accounts, settled, tally, receipt.problems)
        return receipt

    def _refuse(self, mixing: Mixing) -> bool:
        """Gives the sources their problems, and tells whether there were any."""
        sources = self._delivery.sources
        problems = list(mixing.problems(sources))
        for date, found in self._clashes.items():
            problems += consignment.problems(pl.concat(found), date, sources)
        for source, problem in problems:
            sources[source].problems.append(problem)
        return bool(problems)

    def _record_batches(self, template: Batch, now: datetime) -> None:
        count, told = pl.col("count"), pl.col("form") == OUTCOME
        counts = self._tally.group_by("source").agg(
            forecasts=count.filter(~told).sum(), outcomes=count.filter(told).sum()
        )
        new = {}
        for place, forecasts, outcomes in counts.sort("source").iter_rows():
            source = self._delivery.sources[place]
            name = source.name.encode(errors="backslashreplace").decode()  # paths are any bytes
            new[place] = Batch(
                *(template.kind, name, source.digest, template.restated, template.reason),
                *(forecasts, outcomes, source.signature),
            )
        ids = batches.add(self._connection, list(new.values()), now)
        self._batch_of = dict(zip(new, ids, strict=True))

    def _settle(self, settings: Mapping[str, object], number: int) -> dict[int, Target]:
        """The targets that have records, by id, with the settings that they now have."""
        brought = set(self._tally["target"].unique())
        codes = {name: code for name, code in self._depot.targets.items() if code in brought}
        listed = targets.listing(self._connection)
        if new := codes.keys() - listed.keys():
            batches.add_targets(self._connection, new)
            listed = targets.listing(self._connection)
        settled = {}
        for name in sorted(codes):
            stored, target = listed[name], self._delivery.targets[name]
            known = stored.target or target
            if (known.clock, known.keys) != (target.clock, target.keys):
                raise PrequentError(
                    f"Another command stored {name!r} with another clock or other keys while these "
                    "inputs were being read. Nothing was stored: try again."
                )
            stored = replace(stored, target=target)
            chosen = apply_settings(self._connection, stored, settings, number)
            settled[stored.id] = msgspec.structs.replace(target, chosen=chosen)
            self._id_of[codes[name]] = stored.id
        return settled

    def _with_ids(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(
            pl.col("target").replace_strict(self._id_of, return_dtype=pl.Int32),
            batch=pl.col("source").replace_strict(self._batch_of, return_dtype=pl.Int32),
        )

    def _slabs(
        self, cohorts: Sequence[Cohort], names: Names, *, outcomes: bool
    ) -> Iterator[tuple[Cohort, pl.DataFrame, list[Part]]]:
        for rows, parts in self._depot.slabs(self._refused, outcomes=outcomes):
            rows = names.numbered(self._with_ids(rows))
            forms = pl.Series([part.form for part in parts], dtype=pl.Categorical)
            rows = rows.with_columns(form=forms.gather(rows["part"]))
            for cohort in cohorts:
                if len(own := cohort.own(rows)):
                    yield cohort, own, parts

    def _write(
        self,
        cohorts: Sequence[Cohort],
        names: Names,
        accounts: Accounts,
        mixing: Mixing,
        *,
        restate: bool,
    ) -> None:
        """Outcomes go first, so that each forecast is matched once, with all of them."""
        repeats = blocks.Repeats()
        for cohort, rows, _ in self._slabs(cohorts, names, outcomes=True):
            rows, clashes = consignment.outcomes(cohort, rows, restate=restate)
            if self._is_sound(clashes, "as_of"):
                blocks.add_outcomes(self._connection, rows.filter(_FRESH))
                repeats.add(rows.filter(~_FRESH), "as_of")
                accounts.add_outcomes(cohort, rows)
        for cohort, rows, parts in self._slabs(cohorts, names, outcomes=False):
            mixing.check(rows)
            rows, clashes = consignment.forecasts(cohort, rows, parts, restate=restate)
            if self._is_sound(clashes, "issued_at"):
                blocks.add_forecasts(self._connection, rows.filter(_FRESH), parts)
                repeats.add(rows.filter(~_FRESH), "issued_at")
                accounts.add_forecasts(cohort, rows)
        repeats.write(self._connection)

    def _is_sound(self, clashes: pl.DataFrame, date: str) -> bool:
        if len(clashes):
            self._clashes.setdefault(date, []).append(clashes)
        return not self._clashes

    def _close(
        self,
        accounts: Accounts,
        settled: Mapping[int, Target],
        tally: pl.DataFrame,
        problems: Sequence[Problem],
    ) -> list[TargetReceipt]:
        try:
            accounts.close()
        except Doubt as doubt:
            own = tally.filter(pl.col("target") == doubt.target_id)
            source = own.sort(pl.col("form") != OUTCOME, "source")["source"][0]
            problem = Problem(
                self._delivery.sources[source].name,
                f"for {settled[doubt.target_id].name!r}, {doubt.rule}",
                f"Nothing was stored. {doubt.remedy}",
            )
            raise InputError([*problems, problem]) from None
        return [account(target, accounts.arrivals[n]) for n, target in settled.items()]


def _mark_benchmarks(
    connection: sa.Connection, names: Sequence[str], receipt: Receipt, now: datetime
) -> None:
    in_force = models.rules(connection, None)
    rules = {name: ModelRule(glob.escape(name), "benchmark", None) for name in sorted(names)}
    if new := {name: rule for name, rule in rules.items() if rule not in in_force}:
        (batch,) = batches.add(connection, [Batch("roles", "model metadata")], now)
        for rule in new.values():
            models.add_rule(connection, rule, now, batch_id=batch)
        targets.touch(connection)
        receipt.notes.append(
            f"Benchmarks, since they say that they combine the hub's models: {', '.join(new)}."
        )
