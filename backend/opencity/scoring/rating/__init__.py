"""Ratings of a cloud's views by a chat model."""
