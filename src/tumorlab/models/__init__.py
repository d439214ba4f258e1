"""What every network is, and how one is chosen and built."""
