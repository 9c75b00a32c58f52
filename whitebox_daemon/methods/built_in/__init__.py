"""What the methods for built-in algorithms share."""
