"""Moved to `processors.schema.local_rules`."""

from processors.schema.local_rules import Terms as Terms
