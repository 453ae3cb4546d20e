defaults:
  - boosted_trees_defaults
