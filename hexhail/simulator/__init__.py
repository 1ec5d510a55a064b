"""Simulated drivers and riders, which use the topics as real apps would."""
