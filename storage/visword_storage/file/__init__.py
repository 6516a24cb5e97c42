"""The SQLite file: connections, locks, forks, checksums, schema, migrations and backup."""
