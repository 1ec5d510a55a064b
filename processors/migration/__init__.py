"""Reads what the releases cb8aa11 and b0d700b stored, which is format 1, and gives it in format 2.

No other code knows of a former release. Format 1 is read as plain JSON, so its types are not kept.
"""
