"""From a source to customers: the schema, and the one way in which it is applied."""
