"""Raster layers that only QGIS can read, drawn into GeoTIFFs for the backend."""
