"""A function for each command. Each imports its workflow when called, so importing is instant."""
