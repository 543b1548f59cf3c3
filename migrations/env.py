"""Runs migrations on the connection, and in the transaction, that the store passes in."""

from alembic import context

from prequent.store import schema, views

connection = context.config.attributes["connection"]
if connection.dialect.name == "sqlite":
    # Otherwise SQLite refuses to rebuild a table that a view reads.
    connection.exec_driver_sql("PRAGMA legacy_alter_table = ON")
context.configure(
    connection=connection,
    target_metadata=schema.metadata,
    version_table="prequent_version",
    render_as_batch=True,
)
context.run_migrations()
if context.get_context().get_current_revision() == schema.REVISION:
    views.create(connection)
