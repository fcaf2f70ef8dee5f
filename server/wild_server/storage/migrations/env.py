"""Run by Alembic, on the connection that `Database.upgrade` gives it."""

from alembic import context

from wild_server.storage.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
