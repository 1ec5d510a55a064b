"""The ride and driver machines."""
