"""This release as it would be with one more revision of the schema."""

import shutil
from contextlib import contextmanager
from unittest.mock import patch

from prequent.resources import shipped
from prequent.store import database, schema

LATER = "9999"

# On SQLite this rebuilds a table to which others refer, which is the hard case.
_REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = {later!r}, {current!r}


def upgrade():
    op.create_table("extras", sa.Column("id", sa.Integer, primary_key=True))
    with op.batch_alter_table("batches") as batches:
        batches.alter_column("digest", nullable=True)
    {last_step}
"""


@contextmanager
def later_release(folder, last_step="pass"):
    migrations = folder / "migrations"
    shutil.rmtree(migrations, ignore_errors=True)
    shutil.copytree(shipped("migrations"), migrations)
    text = _REVISION.format(later=LATER, current=schema.REVISION, last_step=last_step)
    (migrations / "versions" / "later.py").write_text(text)
    with (
        patch.object(database, "shipped", lambda _: migrations),
        patch.object(schema, "REVISION", LATER),
    ):
        yield
