"""The step arithmetic, once per kind of hardware. `reference` defines what is right."""
