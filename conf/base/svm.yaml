defaults:
  - svm_defaults
