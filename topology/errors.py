"""The error that a user can act on."""


class HexhailError(Exception):
    """Shown as one line, with no traceback: the message names the cause and what to do."""


class DamagedStateError(HexhailError):
    """A process's local state was unreadable, and has been removed. A restart rebuilds the state."""
