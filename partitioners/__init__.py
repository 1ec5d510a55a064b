"""Cells, distances, regions and the partitions that they map to."""
