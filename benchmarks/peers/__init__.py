"""Other ways to do the ping path. Each prints how many pings it has indexed, a few times a second."""
