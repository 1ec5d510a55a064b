"""The driver machine, the one place that decides who has a driver and in what order."""
