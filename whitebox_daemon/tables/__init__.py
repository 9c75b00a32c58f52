"""Counting and sampling rating tables, wherever they live."""
