"""Extremely randomised trees, all in one table of nodes."""
