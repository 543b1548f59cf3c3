"""Targets and publications, as the store keeps them for good.

They are copied field by field, so that the engine's structures are free to change. Every later
release must read what these classes have written: add fields with defaults, and change no others.
"""

from functools import cache

import msgspec
import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.core.forms import FORMS
from prequent.core.stack import Stack
from prequent.engine.clock import Clock, ClockKind
from prequent.engine.results import Catalogue, Heading, Publication, Roster
from prequent.engine.settings import Target

_ANY_MOMENT = 1_735_732_800_000_000  # noon on 1 January 2025


class _Clock(msgspec.Struct):
    """SQLite knows no time zones. The offset, in minutes, lets a view tell which day has ended."""

    kind: ClockKind
    timezone: str
    utc_offset: int = 0


class _Target(msgspec.Struct):
    name: str
    clock: _Clock
    keys: tuple[str, ...]
    categorical: bool
    declared: dict[str, object]
    chosen: dict[str, object]
    horizon_steps: tuple[str, ...]


class _Part(msgspec.Struct):
    """Forecasts of one form, as in a block."""

    form: str
    labels: tuple[str, ...]
    width: int
    numbers: memoryview


class _Publication(msgspec.Struct):
    """Arrays are little-endian and 64 bits wide. From `series` on, each has a cell per task."""

    target: _Target
    origin: int
    weights: list[tuple[str, str, float]]
    levels: memoryview
    parts: list[_Part]
    series_names: list[str]
    series: memoryview
    time: memoryview
    horizon: memoryview
    part: memoryview


def encode_target(target: Target) -> str:
    return msgspec.json.encode(_kept(target)).decode()


def decode_target(text: str) -> Target:
    return _restored(msgspec.json.decode(text, type=_Target))


@cache
def _utc_offset(zone: str) -> int:
    local = pl.Series([_ANY_MOMENT]).cast(pl.Datetime("us"))
    return int(_ANY_MOMENT - Clock("timestamp", zone).ticks(local).item()) // 60_000_000


def _kept(target: Target) -> _Target:
    clock = _Clock(target.clock.kind, target.clock.timezone, _utc_offset(target.clock.timezone))
    return _Target(
        *(target.name, clock, target.keys, target.categorical),
        *(target.declared, target.chosen, target.horizon_steps),
    )


def _restored(kept: _Target) -> Target:
    return Target(
        name=kept.name,
        clock=Clock(kept.clock.kind, kept.clock.timezone),
        keys=kept.keys,
        categorical=kept.categorical,
        declared=kept.declared,
        chosen=kept.chosen,
        horizon_steps=kept.horizon_steps,
    )


def encode_publication(published: Publication) -> bytes:
    """Of the roster it keeps only the series that it has tasks for."""
    heading, roster = published.heading, published.catalogue.roster
    used, series = np.unique(heading.series, return_inverse=True)
    kept = _Publication(
        target=_kept(published.catalogue.target),
        origin=heading.origin,
        weights=published.weights,
        levels=_packed(heading.levels, "<f8"),
        parts=[
            _Part(form.name, form.labels, form.numbers.shape[1], _packed(form.numbers, "<f8"))
            for form in published.composite.parts
        ],
        series_names=[roster.series[number] for number in used],
        series=_packed(series, "<i8"),
        time=_packed(heading.time, "<i8"),
        horizon=_packed(heading.horizon, "<i8"),
        part=_packed(published.composite.part, "<i8"),
    )
    return msgspec.msgpack.encode(kept)


def decode_publication(data: bytes) -> Publication:
    kept = msgspec.msgpack.decode(data, type=_Publication)
    series, time, horizon, part = (
        np.frombuffer(cells, "<i8") for cells in (kept.series, kept.time, kept.horizon, kept.part)
    )
    parts = [
        FORMS[each.form](np.frombuffer(each.numbers, "<f8").reshape(-1, each.width), each.labels)
        for each in kept.parts
    ]
    names = tuple(kept.series_names)
    roster = Roster(models=(), scenarios=(), series=names, categories=())
    levels = np.frombuffer(kept.levels, "<f8")
    return Publication(
        catalogue=Catalogue(_restored(kept.target), roster),
        heading=Heading(kept.origin, levels=levels, series=series, time=time, horizon=horizon),
        composite=Stack(parts, part),
        weights=kept.weights,
    )


def _packed(values: Floats | Ints, layout: str) -> memoryview:
    return np.ascontiguousarray(values, layout).ravel().data
