"""Every guess about a table. These propose a schema, and say what looks wrong."""
