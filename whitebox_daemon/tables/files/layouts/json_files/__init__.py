"""JSON that isn't one rating a line: an array, users and then items, or pandas' columns."""
