"""A target's new results, gathered while they are computed and written in one transaction."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby, takewhile
from typing import Any

import msgspec
import sqlalchemy as sa

from prequent.engine.events import Event
from prequent.engine.results import Catalogue, Weights
from prequent.engine.scales import Scales
from prequent.store.codec import encode
from prequent.store.schema import alarm_events, checkpoints, issued, rounds, scores, weights
from prequent.store.spool import Shelf, Spooled
lazy from prequent.engine.replay import Played
lazy from prequent.engine.survey import Survey

# Most changes touch the newest rounds. An older one costs at most this many rounds of replay more.
RECENT_CHECKPOINTS = 3
CHECKPOINT_SPACING = 50

_BATCH_BYTES = 32_000_000

REPLAYED = (rounds, issued, checkpoints, weights, alarm_events)


class Update:
    """These replace the stored results from round `start` on. Close it when it has been saved."""

    def __init__(
        self, catalogue: Catalogue, survey: Survey, scales: Scales, start: int, shelf: Shelf
    ) -> None:
        self.catalogue, self.survey, self.scales = catalogue, survey, scales
        self.start, self.count = start, scales.rounds
        self.rows: dict[sa.Table, list[dict[str, Any]]] = {t: [] for t in (*REPLAYED, scores)}
        self.shelf = shelf

    def close(self) -> None:
        self.shelf.close()

    def add_round(self, played: Played, fingerprint: str) -> None:
        """What it issued must be on the shelf."""
        number, origin = played.number, played.heading.origin
        heading = self.shelf.put(encode(played.heading))
        self.rows[rounds].append(
            {"number": number, "origin": origin, "fingerprint": fingerprint, "heading": heading}
        )
        places = self.shelf.places
        for piece in takewhile(lambda piece: (number, piece) in places, count()):
            self.rows[issued].append(
                {"number": number, "piece": piece, "data": places[number, piece]}
            )
        if number >= self.count - RECENT_CHECKPOINTS or (number + 1) % CHECKPOINT_SPACING == 0:
            state = self.shelf.put(encode(played.state))
            self.rows[checkpoints].append({"number": number, "state": state})
        self.add_weights(number, origin, played.weights)

    def add_weights(self, number: int, origin: int | None, given: Weights) -> None:
        reasons = {name: values.tolist() for name, values in given.reasons.items()}
        for row, (scenario, model, weight) in enumerate(given.named(self.catalogue.roster)):
            why = msgspec.json.encode({name: values[row] for name, values in reasons.items()})
            shares = {"scenario": scenario, "model": model, "weight": weight}
            self.rows[weights].append(
                {"number": number, "origin": origin, "reasons": why.decode(), **shares}
            )

    def add_events(self, replayed: Sequence[Event], lapses: Sequence[Event]) -> None:
        """Lapses are found anew by every run, so they go with the last step, which is too."""
        steps = {number: list(own) for number, own in groupby(replayed, lambda event: event.step)}
        steps.setdefault(self.count, []).extend(lapses)
        self.rows[alarm_events] += [
            {"number": n, "events": encode(own)} for n, own in steps.items()
        ]

    def add_scores(
        self, number: int, piece: int, origin: int, fingerprint: str, rows: bytes
    ) -> None:
        about = {"number": number, "piece": piece, "origin": origin, "fingerprint": fingerprint}
        self.rows[scores].append(about | {"rows": self.shelf.put(rows)})

    def batches(self) -> Iterator[tuple[sa.Table, list[dict[str, Any]]]]:
        """The rows to insert, with no more of them in memory at once than make one batch."""
        for table, rows in self.rows.items():
            batch, size = [], 0
            for row in rows:
                spooled = {name: at for name, at in row.items() if isinstance(at, Spooled)}
                batch.append(row | {name: self.shelf.get(at) for name, at in spooled.items()})
                size += sum(at.size for at in spooled.values())
                if size >= _BATCH_BYTES or row is rows[-1]:
                    yield table, batch
                    batch, size = [], 0
