"""Databases as sources, and as the home of lists and ledgers.

A ``Database`` opens a ``Transaction``, which moves Polars frames through SQLAlchemy Core. SQLite,
DuckDB and PostgreSQL each have a subclass, for a stricter read-only mode or a faster transfer.
SQLAlchemy is slow to import, so those modules are loaded only when a database is opened.
"""
