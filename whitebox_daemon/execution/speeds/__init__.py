"""Measuring how fast this machine handles memory, once, and keeping the result."""
