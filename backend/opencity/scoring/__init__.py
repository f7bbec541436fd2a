"""Phrases to point scores, to a grid, to a GeoTIFF."""
