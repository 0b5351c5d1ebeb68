"""Customer tables: reading them, the roles of their columns, and checks on the data."""
