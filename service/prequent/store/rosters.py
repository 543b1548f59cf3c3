"""The names behind the numbers in score rows, as plain rows for the SQL views to look up."""

import sqlalchemy as sa

from prequent.engine.results import Roster
from prequent.store.schema import rosters


def replace(connection: sa.Connection, target_id: int, roster: Roster | None) -> None:
    connection.execute(rosters.delete().where(rosters.c.target_id == target_id))
    kinds = {"model": roster.models, "series": roster.series} if roster else {}
    rows = [
        {"kind": kind, "number": number, "name": name}
        for kind, names in kinds.items()
        for number, name in enumerate(names)
    ]
    if rows:
        connection.execute(rosters.insert().values(target_id=target_id), rows)
