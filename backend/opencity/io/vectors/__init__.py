"""The formats of vector layers and tables."""
