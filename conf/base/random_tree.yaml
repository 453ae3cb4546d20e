defaults:
  - random_tree_defaults
