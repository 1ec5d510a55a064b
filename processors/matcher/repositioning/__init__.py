"""Advice to free drivers on where to wait."""
