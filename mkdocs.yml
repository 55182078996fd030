site_name: skcbs
theme: readthedocs
markdown_extensions: [tables, fenced_code]
nav:
  - index.md
  - choosing.md
  - samplers.md
  - matched-sets.md
  - pipelines.md
  - machine-learning.md
  - deployment.md
  - inference.md
  - coefficients.md
  - tables.md
  - recipes.md
  - large-populations.md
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
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
