"""Loads places from files."""
