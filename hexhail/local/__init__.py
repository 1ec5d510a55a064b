"""Kafka and the stages as child processes on this machine."""
