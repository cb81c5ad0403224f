"""Counting calls into rollups, and the figures that are read from them."""
