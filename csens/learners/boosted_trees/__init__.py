"""Members that are gradient-boosted trees."""
