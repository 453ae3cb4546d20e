defaults:
  - c45_defaults
