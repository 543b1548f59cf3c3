"""Runs migrations on the connection, and in the transaction, that the store passes in."""

from alembic import context

from prequent.store.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table="prequent_version",
    render_as_batch=True,
)
context.run_migrations()
