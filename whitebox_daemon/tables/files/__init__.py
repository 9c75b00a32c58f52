"""Tables held in files: one, a folder of parts, or a glob."""
