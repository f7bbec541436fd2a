"""Cameras, and the renderers that turn triangles into images."""
