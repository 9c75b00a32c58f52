"""How much memory the host has left, and how much a job holds."""
