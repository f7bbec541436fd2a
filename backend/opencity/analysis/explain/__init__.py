"""The views behind a score."""
