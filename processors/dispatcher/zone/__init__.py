"""The zone machine: who is in a zone, and where it has a queue, whose turn it is."""
