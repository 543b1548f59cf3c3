"""Changes to targets' settings, and to models' roles and priors."""

import math
import zoneinfo
from collections.abc import Mapping
from typing import get_args

import sqlalchemy as sa

from prequent.engine.clock import Span
from prequent.engine.inputs import ModelRule, fits
from prequent.engine.methods import method_named
from prequent.engine.settings import Role, Settings, Target
from prequent.errors import PrequentError, UsageError
from prequent.monitor.workspace import Workspace
from prequent.store import choices, models, targets
from prequent.store.targets import StoredTarget


def set_target(
    self: Workspace, name: str, *, timezone: str | None = None, **settings: object
) -> bool:
    """Changes a target's settings, even before it has data. None puts one back to its default.

    The settings are the fields of `prequent.engine.settings.Settings`. Returns whether the target
    has any data.
    """
    if timezone is not None and timezone not in zoneinfo.available_timezones():
        raise UsageError(f"{timezone!r} is not a time zone. Use a name such as Europe/Oslo.")
    with self.database.write() as connection:
        stored = targets.ensure(connection, name)
        if timezone is not None:
            if stored.target and stored.target.clock.timezone != timezone:
                raise PrequentError(
                    f"The times of {name!r} were read in {stored.target.clock.timezone}. To read "
                    "them in another zone, undo its batches and ingest them with --timezone."
                )
            targets.set_timezone(connection, stored.id, timezone)
        apply_settings(connection, stored, settings)
    return stored.target is not None


def apply_settings(
    connection: sa.Connection,
    stored: StoredTarget,
    changes: Mapping[str, object],
    delivery: int | None = None,
) -> dict[str, object]:
    """Checks and stores the changes, and gives all that the user has now chosen."""
    if strange := changes.keys() - Settings.__struct_fields__:
        known = ", ".join(Settings.__struct_fields__)
        raise UsageError(f"There is no setting {min(strange)!r}. Choose from: {known}.")
    chosen = {
        name: str(value) if name in ("step", "grace", "delay", "spread") else value
        for name, value in (stored.chosen | dict(changes)).items()
        if value is not None
    }
    settings = Settings.parse((stored.target.declared if stored.target else {}) | chosen)
    method_named(settings.method)
    if Span.parse(settings.grace).size < 0:
        raise UsageError(f"The grace is {settings.grace}, but it cannot be negative.")
    named = settings.categories
    if changes.get("categories") and len(set(named) - {""}) < len(named):
        raise UsageError(f"The order {','.join(named)!r} has a blank or a repeat. Name each once.")
    if stored.target:
        _check_spans(stored.target, settings)
    choices.record(connection, stored.id, {name: chosen.get(name) for name in changes}, delivery)
    if chosen != stored.chosen:
        targets.choose(connection, stored.id, chosen)
    return chosen


def _check_spans(target: Target, settings: Settings) -> None:
    for name in ("step", "grace", "delay"):
        span = Span.parse(getattr(settings, name) or "0")
        try:
            if span.unit or name == "step":
                target.clock.check(span)
        except UsageError as error:
            raise UsageError(
                f"The {name} of {target.name!r}: {error} If it is left from other data, clear it "
                f"with `prequent targets set NAME --reset {name}`."
            ) from None


def set_models(
    self: Workspace,
    pattern: str,
    *,
    role: Role | None = None,
    prior: float | None = None,
    target: str | None = None,
) -> list[str]:
    """Gives a role or a prior weight to every model, now or later, whose name fits a glob pattern.

    Priors are relative, and 1 unless set. Returns the models that the pattern fits today.
    """
    if role is None and prior is None:
        raise UsageError("There is nothing to set. Give a role, a prior, or both.")
    if role is not None and role not in get_args(Role.__value__):
        raise UsageError(f"There is no role {role!r}. Choose member or benchmark.")
    if prior is not None and not (math.isfinite(prior) and prior >= 0):
        raise UsageError(f"The prior is {prior}, but it must be a number from 0 up.")
    with self.database.write() as connection:
        stored = None if target is None else targets.ensure(connection, target)
        target_id = stored.id if stored else None
        models.add_rule(
            connection, ModelRule(pattern, role, prior), self.now(), target_id=target_id
        )
        targets.touch(connection, None if target_id is None else [target_id])
        awaited = stored is not None and stored.target is None
        names = set() if awaited else set(models.current_names(connection).values())
    return sorted(name for name in names if fits(name, pattern))
