"""Typed settings, and how params.yaml and options become them."""
