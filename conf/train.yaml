# `python -m csens.train --help` lists every option. Their defaults come from Python, through
# `train_defaults`, so the command line and the estimator cannot drift apart.
defaults:
  - train_defaults
  - base: mlp
  - command
  - _self_

dataset: glass

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
    # Named by content, so that a sweep that is run again, or extended, finds its finished jobs.
    subdir: ${job_name:${hydra.overrides.task}}
  callbacks:
    preflight:
      _target_: csens.cli.preflight.Preflight
  help:
    header: |
      Cross-validate a class-switching ensemble, and save one fitted on all rows.

        python -m csens.train dataset=glass base=mlp
        python -m csens.train dataset=cases.xlsx target=diagnosis
        python -m csens.train -m dataset=glass base=mlp,knn p_hat=0,0.2,0.4,0.6,0.8

      dataset is a file, or one of glass, liver, satimage, vehicle, wine.
      base is one of mlp, knn, random_tree, boosted_trees, tree, c45, svm, logistic, or auto.
      A file gets auto, the most accurate, unless an option such as p_hat or base.hidden is set.
      A base option is searched when given a list, and fixed when given one value.
