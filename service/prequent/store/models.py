"""Models: their names, roles, priors and exclusions."""

import glob
from collections.abc import Iterable, Sequence
from datetime import datetime

import sqlalchemy as sa

from prequent.engine.inputs import ModelRule, standing
from prequent.store.batches import live
from prequent.store.schema import exclusions, model_rules, models, targets

# Building a statement takes longer than running it, so those for every target are built once.
_NAMES = sa.select(models.c.id, models.c.name)
_RENAMED = _NAMES.where(models.c.name != models.c.submitted_as).order_by(models.c.id)
_RULES = (
    sa.select(*model_rules.c["pattern", "role", "prior"])
    .where(model_rules.c.target_id.is_(None) | (model_rules.c.target_id == sa.bindparam("target")))
    .where(model_rules.c.batch_id.is_(None) | live(model_rules.c.batch_id))
    .order_by(model_rules.c.batch_id.is_(None), model_rules.c.id)
)
_EXCLUDED = (
    sa.select(models.c.name, exclusions.c.origin)
    .join(models)
    .where(exclusions.c.target_id == sa.bindparam("target"), live(exclusions.c.batch_id))
)


def current_names(connection: sa.Connection) -> dict[str, str]:
    """Each name that files have used, with what that model is called now."""
    return dict(connection.execute(sa.select(models.c.submitted_as, models.c.name)).all())


def names_by_id(connection: sa.Connection) -> dict[int, str]:
    return dict(connection.execute(_NAMES).all())


def renames(connection: sa.Connection) -> list[tuple[int, str]]:
    return [(id_, name) for id_, name in connection.execute(_RENAMED)]


def ids(connection: sa.Connection, wanted: Iterable[str]) -> dict[str, int]:
    """An id for each name, as submitted. Unknown models are added."""
    if new := sorted(set(wanted) - current_names(connection).keys()):
        connection.execute(models.insert(), [{"submitted_as": name, "name": name} for name in new])
    return dict(connection.execute(sa.select(models.c.submitted_as, models.c.id)).all())


def rules(connection: sa.Connection, target_id: int | None) -> list[ModelRule]:
    """In order of force: those that a layout gave, then the user's, oldest first."""
    return [ModelRule(*row) for row in connection.execute(_RULES, {"target": target_id})]


def add_rule(
    connection: sa.Connection,
    rule: ModelRule,
    now: datetime,
    *,
    target_id: int | None = None,
    batch_id: int | None = None,
) -> None:
    values = {"pattern": rule.pattern, "role": rule.role, "prior": rule.prior, "set_at": now}
    connection.execute(
        model_rules.insert().values(target_id=target_id, batch_id=batch_id, **values)
    )


def rename(connection: sa.Connection, old: str, new: str, now: datetime) -> None:
    """Files may go on using either name. The role and prior follow the model, in every target."""
    for target_id in [None, *connection.scalars(sa.select(targets.c.id))]:
        in_force = rules(connection, target_id)
        if (kept := standing(old, in_force)) != standing(new, in_force):
            add_rule(connection, ModelRule(glob.escape(new), *kept), now, target_id=target_id)
    ids(connection, [new])
    renamed = (models.c.name == old) | (models.c.submitted_as == new)
    connection.execute(models.update().where(renamed).values(name=new))


def excluded(connection: sa.Connection, target_id: int) -> list[tuple[str, int]]:
    found = connection.execute(_EXCLUDED, {"target": target_id})
    return [(name, origin) for name, origin in found]


def exclude(
    connection: sa.Connection, batch_id: int, target_id: int, model: str, origins: Sequence[int]
) -> None:
    model_id = ids(connection, [model])[model]
    shared = {"batch_id": batch_id, "target_id": target_id, "model_id": model_id}
    connection.execute(exclusions.insert(), [shared | {"origin": origin} for origin in origins])
