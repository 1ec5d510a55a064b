"""Fixed places, and the searches for them by position and by words."""
