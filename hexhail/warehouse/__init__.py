"""Supply, demand and revenue in one DuckDB file."""
