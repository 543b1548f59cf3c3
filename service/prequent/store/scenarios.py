"""Scenarios' prior probabilities."""

from datetime import datetime

import sqlalchemy as sa

from prequent.store.schema import scenario_rules


def priors(connection: sa.Connection, target_id: int) -> dict[str, float]:
    """The last prior that was set for each scenario, for this target or for all."""
    rule = scenario_rules.c
    mine = rule.target_id.is_(None) | (rule.target_id == target_id)
    return dict(
        connection.execute(sa.select(rule.name, rule.prior).where(mine).order_by(rule.id)).all()
    )


def set_prior(
    connection: sa.Connection, name: str, prior: float, target_id: int | None, now: datetime
) -> None:
    connection.execute(
        scenario_rules.insert().values(name=name, prior=prior, target_id=target_id, set_at=now)
    )
