site_name: skcbs
theme: readthedocs
markdown_extensions: [tables, fenced_code]
nav:
  - index.md
  - Tutorials:
      - tutorials/rare-events.md
      - tutorials/case-control.md
      - tutorials/travel-survey.md
  - Basics:
      - choosing.md
      - designs.md
      - samplers.md
      - input.md
  - Prediction:
      - pipelines.md
      - machine-learning.md
      - deployment.md
      - large-populations.md
  - Research:
      - matched-sets.md
      - choices.md
      - inference.md
      - coefficients.md
      - tables.md
      - recipes.md
  - Reference:
      - glossary.md
      - migrating.md
      - methods.md
      - accuracy.md
      - speed.md
      - api.md
      - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            extensions: [.ci/site_docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
