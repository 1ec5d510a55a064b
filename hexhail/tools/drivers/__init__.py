"""Loads drivers' profiles from a firm's spreadsheet."""
