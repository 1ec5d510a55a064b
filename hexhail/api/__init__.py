"""The HTTP API and the live map: a thin layer on the topics."""
