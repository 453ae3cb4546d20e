defaults:
  - tree_defaults
