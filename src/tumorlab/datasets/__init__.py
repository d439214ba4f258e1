"""The demo and the named downloads."""
