"""Turns a layout's rows into forecast records."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Ints
from prequent.engine.records import FORECAST_KEYS, RETRACTED, ForecastRecords
from prequent.engine.settings import COMPOSITE, Target
from prequent.ingest.blocks import Block, gather_blocks
from prequent.ingest.columns import split
from prequent.ingest.findings import Refusal, choices
from prequent.ingest.identity import RESERVED, Identities
from prequent.ingest.packing import Packed, pack
from prequent.ingest.rows import Rows, Shape
from prequent.ingest.table import LINE
from prequent.ingest.targets import settle_kind


def forecast_records(rows: Rows, identities: Identities) -> Iterator[ForecastRecords]:
    given: list[tuple[str, Ints]] = []
    for shape in rows.shapes:
        if shape.model == COMPOSITE:
            raise Refusal(RESERVED, "Rename its column, or choose the others with --models")
        picked = _picked(rows, shape)
        if shape.spare:
            taken = np.zeros(len(identities.frame) + 1, bool)
            for form, tasks in given:
                taken[tasks] |= shape.form in (form, RETRACTED)
            picked &= ~taken[identities.of_row]
        if not picked.any():
            continue
        for block in gather_blocks(rows, shape, identities, np.flatnonzero(picked)):
            given.append((shape.form, block.tasks))
            if packed := pack(block):
                yield from _by_target(block, packed)


def _picked(rows: Rows, shape: Shape) -> Bools:
    if shape.when is None:
        return np.ones(len(rows.table), bool)
    return np.array(rows.table.frame.select(shape.when.fill_null(False)).to_series())


def _by_target(block: Block, packed: Packed) -> Iterator[ForecastRecords]:
    keys = block.identities.frame[block.tasks]
    lines = block.table[LINE].gather(block.cells.row[block.entries].min(axis=1))
    keys = keys.with_columns(
        line=lines, model=pl.lit(block.shape.model) if block.shape.model else "model"
    )
    codes = keys["target"].to_numpy()
    keys = keys.select(FORECAST_KEYS.names())
    parts = split(codes)
    for own in parts:
        target = block.identities.targets[codes[own[0]]]
        if packed.form != RETRACTED:
            _check_kind(block.take(own), packed, target)
        if len(parts) == 1:
            yield ForecastRecords(target.name, packed.form, packed.labels, keys, packed.numbers)
        else:
            yield ForecastRecords(
                target.name, packed.form, packed.labels, keys[own], packed.numbers[own]
            )


def _check_kind(block: Block, packed: Packed, target: Target) -> None:
    categorical = packed.form == "categories"
    if settle_kind(block.table, target.name, categorical=categorical) != categorical:
        has, wants = ("categories", "numbers") if categorical else ("numbers", "categories")
        rule = f"{target.name!r} is a target of {wants}, and this is a forecast of {has}"
        remedy = "Give it a target of its own"
        if categorical:
            remedy += ". If the numbers name categories, undo them and ingest the forecasts first"
        block.flag(np.ones((len(block.tasks), 1), bool), rule, remedy)
    elif categorical and (known := target.settings.categories):
        _check_categories(block, packed.labels, known)


def _check_categories(block: Block, labels: tuple[str, ...], known: tuple[str, ...]) -> None:
    unknown = np.array([label not in known for label in labels])
    if unknown.any():
        block.flag(
            np.broadcast_to(unknown, block.entries.shape),
            "this is not one of the target's categories",
            choices(labels[unknown.argmax()], known),
            block.shape.label,
        )
