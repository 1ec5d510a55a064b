"""Road times from OSRM."""
