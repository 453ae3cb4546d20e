defaults:
  - auto_defaults
