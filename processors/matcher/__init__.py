"""Keeps drivers' positions and answers searches."""
