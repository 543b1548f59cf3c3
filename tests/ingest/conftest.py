import itertools
import textwrap
from dataclasses import dataclass

import pytest

from prequent.engine.records import FORECAST_KEYS, OUTCOME_ROWS, Delivery
from prequent.ingest.delivery import Context, read_forecasts, read_hub, read_outcomes


@dataclass
class Result:
    """A delivery in plain values, with moments as users write them."""

    delivery: Delivery

    @property
    def problems(self):
        return [problem for source in self.delivery.sources for problem in source.problems]

    @property
    def problem(self):
        (problem,) = self.problems
        assert not self.delivery.forecasts
        assert not self.delivery.outcomes
        return problem

    @property
    def notes(self):
        return " ".join(self.delivery.notes)

    @property
    def target(self):
        (target,) = self.delivery.targets.values()
        return target

    @property
    def forecasts(self):
        found = []
        for part in self.delivery.forecasts:
            assert part.keys.schema == FORECAST_KEYS
            found += [
                row | {"form": part.form, "labels": part.labels, "numbers": numbers}
                for row, numbers in zip(
                    self._rows(part.target, part.keys), part.numbers.tolist(), strict=True
                )
            ]
        return sorted(
            found, key=lambda row: (row["source"], row["line"], row["model"], row["form"])
        )

    @property
    def forecast(self):
        assert not self.problems
        (forecast,) = self.forecasts
        return forecast

    @property
    def outcomes(self):
        assert all(part.rows.schema == OUTCOME_ROWS for part in self.delivery.outcomes)
        found = [
            row for part in self.delivery.outcomes for row in self._rows(part.target, part.rows)
        ]
        return sorted(found, key=lambda row: (row["source"], row["line"]))

    def pick(self, *names):
        """Those fields of each forecast or, if there are none, of each outcome."""
        assert not self.problems
        rows = self.forecasts or self.outcomes
        return [row[names[0]] if len(names) == 1 else tuple(row[n] for n in names) for row in rows]

    def _rows(self, target, frame):
        clock = self.delivery.targets[target].clock
        for row in frame.to_dicts():
            moments = {"origin", "time", "issued_at", "as_of"} & row.keys()
            shown = {name: clock.text(row[name]) for name in moments if row[name] is not None}
            yield row | shown | {"target": target}


@pytest.fixture
def write(tmp_path):
    numbers = itertools.count()

    def write(content, name=None):
        path = tmp_path / (name or f"{next(numbers)}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        return path

    return write


def _reader(read, write, defaults):
    def run(*inputs, context=None, **options):
        """Text and bytes are written to files first."""
        inputs = [write(each) if isinstance(each, str | bytes) else each for each in inputs]
        return Result(read(inputs, defaults | options, context or Context()))

    return run


@pytest.fixture
def forecasts(write):
    return _reader(read_forecasts, write, {})


@pytest.fixture
def one_task(write):
    """Reads forecasts whose table has only the columns of its form."""
    task = {"model": "m", "target": "t", "origin": "2024-01-06", "time": "2024-01-13"}
    return _reader(read_forecasts, write, task)


@pytest.fixture
def outcomes(write):
    return _reader(read_outcomes, write, {"target": "t"})


@pytest.fixture
def hub():
    return lambda folder, context=None, **options: Result(
        read_hub(folder, options, context or Context())
    )
