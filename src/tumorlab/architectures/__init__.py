"""A file for each built-in network."""
