"""Alembic's entry point. It runs in the transaction that `database.upgrade_schema` opened."""

from alembic import context

from turncraft.turn_taking.service.tables import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
