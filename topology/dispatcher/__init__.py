"""Runs the dispatcher."""
