site_name: csens
strict: true
use_directory_urls: false # So that the site opens from a folder too.
theme:
  name: readthedocs
  highlightjs: false # It would come from another host.
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - install.md
  - Walk-throughs: [analyst.md, researcher.md]
  - Your tables:
      [files.md, splits.md, auto.md, report.md, decisions.md, own-data.md, serving.md, recommender.md]
  - Research: [method.md, sweeps.md, gpu.md, c45.md, rough-sets.md]
  - Reference: [configuration.md, python.md, api.md, model-files.md, architecture.md]
  - Results:
      - results/accuracy.md
      - results/speed.md
      - results/switching.md
      - results/thesis.md
      - results/estimates.md
      - results/recommender.md
      - results/tables.md
