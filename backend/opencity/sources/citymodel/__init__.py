"""CityGML and CityJSON: buildings as polygons with appearances, and the ground that they are given."""
