"""Class-switching ensembles."""

__version__ = "0.1.0"
