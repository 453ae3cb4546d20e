defaults:
  - logistic_defaults
