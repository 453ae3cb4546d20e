defaults:
  - recommend_defaults
  - command
  - _self_

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  help:
    header: |
      Say whether k-NN, an MLP or C4.5 suits a table, and about how accurate it will be.

        python -m csens.recommend dataset=glass
        python -m csens.recommend dataset=cases.xlsx target=diagnosis verify=true

      dataset is a file, or one of glass, liver, satimage, vehicle, wine.
      method=trial tries the three briefly. method=source goes by four rough-set measures alone,
      with grader=c45 (if unset) or grader=mlp.
      verify=true also cross-validates the three. auto=false skips the fit of base=auto.
      meta_data names a table from scripts/build_meta_data.py, in place of the one that ships.
