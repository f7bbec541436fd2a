"""I3S scene layers, from a package (SLPK), a folder or a service."""
