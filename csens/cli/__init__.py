"""The commands. Until a job starts, nothing here loads torch."""
