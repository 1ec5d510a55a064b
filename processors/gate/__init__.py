"""Validates users' records and routes them by cell."""
