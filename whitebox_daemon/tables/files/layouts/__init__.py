"""Tables that aren't one rating a row. Each module reads one layout, and writes samples in it."""
