"""Quotes, fares and earnings. Nothing else computes money."""
