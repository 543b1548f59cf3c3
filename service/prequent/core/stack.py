"""Forecasts of several forms that act as one batch."""

from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np

from prequent.core.arrays import Floats, Ints, Rows
from prequent.core.distribution import Distribution, Form

type _Signature = tuple[type[Form], tuple[str, ...], int]


class Stack(Distribution):
    """Row `i` belongs to `parts[part[i]]`. Each part holds its rows in the stack's order."""

    def __init__(self, parts: Sequence[Form], part: Ints) -> None:
        self.parts = tuple(parts)
        self.part = part
        self._place: Ints | None = None

    @classmethod
    def of(cls, batches: Sequence[Distribution]) -> Self:
        """The batches end to end, with like forms merged so that each is evaluated once."""
        if len(batches) == 1 and isinstance(only := batches[0], Form) and len(only):
            return cls([type(only)(only.numbers, only.labels)], np.zeros(len(only), np.int64))
        groups: dict[_Signature, tuple[int, list[Floats]]] = {}
        part = [np.empty(0, np.int64)]
        for batch in batches:
            numbered = np.empty(len(batch), np.int64)
            for signature, rows, numbers in _by_signature(batch):
                number, blocks = groups.setdefault(signature, (len(groups), []))
                blocks.append(numbers)
                numbered[rows] = number
            part.append(numbered)
        parts = [
            kind(blocks[0] if len(blocks) == 1 else np.concatenate(blocks), labels)
            for (kind, labels, _), (_, blocks) in groups.items()
        ]
        return cls(parts, np.concatenate(part))

    def __len__(self) -> int:
        return len(self.part)

    @property
    def numeric(self) -> bool:
        """False if any are of categories or events, which are pooled as probabilities."""
        return all(form.numeric for form in self.parts)

    def take(self, rows: Rows) -> Self:
        part = self.part[rows]
        if len(self.parts) == 1:
            return type(self)([self.parts[0].take(rows)], part)
        if self._place is None:
            places = np.empty(len(self), np.int64)
            for own, form in by_form(self):
                places[own] = np.arange(len(form))
            self._place = places  # only once it is whole, since threads share a stack
        place = self._place[rows]
        used, renumbered = np.unique(part, return_inverse=True)
        return type(self)([self.parts[p].take(place[part == p]) for p in used], renumbered)

    def replace(self, rows: Ints, others: Distribution) -> Self:
        """The same batch with `others` in place of those rows."""
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(len(rows))
        return self.of([self, others]).take(order)

    def _gather(self, ask: Callable[[Rows, Form], Floats], tail: tuple[int, ...] = ()) -> Floats:
        return self._gather_each(lambda rows, form: (ask(rows, form),), 1, tail)[0]

    def _gather_each(
        self, ask: Callable[[Rows, Form], tuple[Floats, ...]], count: int, tail: tuple[int, ...]
    ) -> tuple[Floats, ...]:
        """`count` answers for each row, each of shape `tail`, from the form that holds the row."""
        if len(self.parts) == 1 and len(self):
            return ask(slice(None), self.parts[0])
        results = tuple(np.empty((len(self), *tail)) for _ in range(count))
        for rows, form in by_form(self):
            for result, own in zip(results, ask(rows, form), strict=True):
                result[rows] = own
        return results

    def cdf_bounds(self, x: Floats, *, strict: bool = False) -> tuple[Floats, Floats]:
        low, high = self._gather_each(
            lambda rows, form: form.cdf_bounds(x[rows], strict=strict), 2, x.shape[1:]
        )
        return low, high

    def quantile_bounds(self, levels: Floats) -> tuple[Floats, Floats]:
        low, high = self._gather_each(lambda _, form: form.quantile_bounds(levels), 2, levels.shape)
        return low, high

    def local_shape(self, x: Floats) -> tuple[Floats, ...]:
        return self._gather_each(lambda rows, form: form.local_shape(x[rows]), 3, x.shape[1:])

    def finest_scale(self) -> Floats:
        return self._gather(lambda _, form: form.finest_scale())

    def cdf(self, x: Floats) -> Floats:
        return self._gather(lambda rows, form: form.cdf(x[rows]), x.shape[1:])

    def cdf_left(self, x: Floats) -> Floats:
        return self._gather(lambda rows, form: form.cdf_left(x[rows]), x.shape[1:])

    def quantile(self, levels: Floats) -> Floats:
        return self._gather(lambda _, form: form.quantile(levels), levels.shape)

    def mean(self) -> Floats:
        return self._gather(lambda _, form: form.mean())

    def variance(self) -> Floats:
        return self._gather(lambda _, form: form.variance())

    def crps(self, outcomes: Floats) -> Floats:
        return self._gather(lambda rows, form: form.crps(outcomes[rows]))

    def log_density(self, outcomes: Floats) -> Floats:
        return self._gather(lambda rows, form: form.log_density(outcomes[rows]))

    def last_break(self, x: Floats) -> Floats:
        return self._gather(lambda rows, form: form.last_break(x[rows]), x.shape[1:])


def by_form(batch: Distribution) -> Iterator[tuple[Ints, Form]]:
    """Each form that has rows in the batch, with the positions of those rows."""
    if isinstance(batch, Stack):
        for number, form in enumerate(batch.parts):
            if len(form):
                yield (batch.part == number).nonzero()[0], form
    elif len(batch):
        assert isinstance(batch, Form)
        yield np.arange(len(batch)), batch


def _by_signature(batch: Distribution) -> Iterator[tuple[_Signature, Ints, Floats]]:
    """As `by_form`, with like parts merged in the order of their rows, which may alternate."""
    alike: dict[_Signature, list[tuple[Ints, Floats]]] = {}
    for rows, form in by_form(batch):
        signature = (type(form), form.labels, form.numbers.shape[1])
        alike.setdefault(signature, []).append((rows, form.numbers))
    for signature, own in alike.items():
        if len(own) == 1:
            yield signature, *own[0]
        else:
            rows, numbers = map(np.concatenate, zip(*own, strict=True))
            yield signature, rows, numbers[np.argsort(rows)]
