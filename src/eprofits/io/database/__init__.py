"""Databases as sources, and as the home of lists and ledgers.

A ``Database`` opens a ``Transaction``, which moves Polars frames through SQLAlchemy Core. SQLite,
DuckDB, PostgreSQL and MySQL each have a subclass, which makes writing safe. Any other is only read.
SQLAlchemy is slow to import, so those modules are loaded only when a database is opened.
"""
