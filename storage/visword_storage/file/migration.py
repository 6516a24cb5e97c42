"""Bringing a file of an earlier format up to date. Until it is written to, it is read as it is."""

from sqlalchemy import Connection

from visword_storage.file import schema
from visword_storage.file.database import driver


def format_of(connection: Connection) -> int:
    return driver(connection).execute("PRAGMA user_version").fetchone()[0]


def migrate(connection: Connection) -> None:
    """Call it inside a write transaction, so that the migration stands or falls with that."""
    if format_of(connection) == 1:  # format 2 only adds tables, so no row is rewritten
        for table in (schema.later_pictures, schema.dropped):
            table.create(connection)
        schema.fields_irregular.create(connection)
        driver(connection).execute(schema.ENTRIES_VIEW)
        driver(connection).execute("PRAGMA user_version=2")
