"""Locations for throwaway stores."""

import itertools
import secrets
from contextlib import contextmanager

import sqlalchemy as sa


@contextmanager
def places(folder, server=None):
    """Gives a function that names a new store: a file in the folder, or a schema on the server."""
    if server is None:
        names = (f"prequent{number or ''}.db" for number in itertools.count())
        yield lambda: str(folder / next(names))
        return
    schemas = []

    def fresh():
        schemas.append(name := f"trial_{secrets.token_hex(6)}")
        execute(server, f"CREATE SCHEMA {name}")
        own = {"options": f"-csearch_path={name}", "application_name": name}
        return sa.make_url(server).update_query_dict(own).render_as_string(hide_password=False)

    try:
        yield fresh
    finally:
        for name in schemas:
            execute(server, f"DROP SCHEMA {name} CASCADE")


def execute(server, statement):
    url = sa.make_url(server).set(drivername="postgresql+psycopg")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql(statement)
