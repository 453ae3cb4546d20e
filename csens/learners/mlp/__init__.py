"""MLP members: one stacked model, one training driver, and backends for the arithmetic."""
