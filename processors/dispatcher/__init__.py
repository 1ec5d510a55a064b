"""The dispatcher: state machines for rides, drivers, zones and riders, which talk by commands."""
