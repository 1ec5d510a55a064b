"""The `hexhail` command and the applications behind it."""
