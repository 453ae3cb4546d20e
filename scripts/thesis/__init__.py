"""The published study, rerun and extended. Run `python -m scripts.thesis --help`."""
