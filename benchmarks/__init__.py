"""Measurements and fault runs, on a real broker and through the product's own processes."""
