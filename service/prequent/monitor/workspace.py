"""A store and a clock: what every operation works on."""

import os
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Self

import sqlalchemy as sa

from prequent.engine.clock import EARLIEST
from prequent.engine.inputs import Inputs
from prequent.engine.settings import Target
from prequent.errors import PrequentError
from prequent.store import blocks, targets
from prequent.store.database import Database
from prequent.store.targets import StoredTarget

# Told what is being done, how much of it is finished, and how much there is.
type Progress = Callable[[str, int, int], None]


class Workspace:
    """`store` is a path or a SQLAlchemy URL. It defaults to PREQUENT_DB, then ./prequent.db."""

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
        progress: Progress = lambda what, done, total: None,
    ) -> None:
        self.database = Database(store or os.environ.get("PREQUENT_DB") or "prequent.db")
        self.now = now
        self.progress = progress

    def reporting_to(self, progress: Progress) -> Self:
        """The same store and clock, with another listener."""
        twin = copy(self)
        twin.progress = progress
        return twin

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def stamp(connection: sa.Connection, target_id: int, target: Target, now: datetime) -> int:
    """The moment of ingest on a target's clock."""
    if target.clock.kind != "integer":
        return round(now.timestamp() * 1_000_000)
    newest = blocks.newest_origin(connection, target_id)
    return (EARLIEST if newest is None else newest) + 1


def present(connection: sa.Connection, target_id: int, held: Inputs, now: datetime) -> int:
    """The moment that a model is held to. On an integer clock, outcomes show time passing too."""
    moment = stamp(connection, target_id, held.target, now)
    seen = held.outcomes["time"].max() if held.target.clock.kind == "integer" else None
    return max(moment, seen + 1) if isinstance(seen, int) else moment


def with_data(
    connection: sa.Connection, names: Sequence[str] = ()
) -> list[tuple[StoredTarget, Target]]:
    """The targets of those names, or all the targets that have data."""
    listed = targets.listing(connection).items()
    found = {name: (stored, stored.target) for name, stored in listed if stored.target}
    for name in names:
        if name not in found:
            raise unknown("target", name, found)
    return [pair for name, pair in found.items() if not names or name in names]


def unknown(what: str, name: str, known: Iterable[str]) -> PrequentError:
    choices = sorted(set(known))
    near = get_close_matches(name, choices, 5) if len(choices) > 12 else choices
    offer = "Did you mean" if len(near) < len(choices) else "The store has"
    hint = f"{offer}: {', '.join(map(repr, near))}" if near else f"See `prequent {what}s list`"
    return PrequentError(f"There is no {what} {name!r}. {hint}.")
