"""Tools for working on csens. They are not part of the installed package."""
