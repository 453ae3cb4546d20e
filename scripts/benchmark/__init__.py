"""csens against other ways to do the same work. Run `python -m scripts.benchmark --help`."""
