"""Base learners. Each fits many members at once from one table and a label row per member."""
