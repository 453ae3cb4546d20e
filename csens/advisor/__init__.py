"""Advice on which classifier suits a table, from measures that need no training."""
