defaults:
  - mlp_defaults
  - _self_

# The thesis's grid.
hidden: [3, 5, 7, 11, 15, 21, 27]
epochs: [100, 300, 500, 900, 1300]
