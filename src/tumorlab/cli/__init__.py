"""Commands: each parses its options, calls one workflow and prints."""
