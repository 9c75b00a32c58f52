"""Measurements of Whitebox against real retrains and peers. See docs/figures.md."""
