"""Taxi trip files: `reader` gives their rows as typed columns, `demand` picks the trips to replay."""
