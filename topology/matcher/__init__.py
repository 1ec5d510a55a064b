"""Runs the matcher."""
