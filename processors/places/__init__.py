"""Fixed places, and the search for those near a point."""
