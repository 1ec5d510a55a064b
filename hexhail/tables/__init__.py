"""What the readers of trips, places, drivers and speeds share: titles, separators, numbers and dates."""
