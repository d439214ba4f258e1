"""Copies, groups, shortcuts and odd images."""
