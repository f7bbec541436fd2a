"""Spreading each zone's count over buildings, parcels or cells, so that the zone's total is kept."""
