"""A project's site: a module for each page, made of the parts of the single commands' pages."""
