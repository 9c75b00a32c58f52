"""The shape that a table will have, and when that breaks a quota."""
