"""The logic of the three stages: an event and the time go in, records come out."""
