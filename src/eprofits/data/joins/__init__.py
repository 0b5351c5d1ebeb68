"""Add the columns of other tables to a source, by a key that they share."""
