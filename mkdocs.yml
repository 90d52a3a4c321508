site_name: opalg
site_description: Linear inverse problems as they stand on paper
use_directory_urls: false  # so that the site also opens from a folder
exclude_docs: |
  hooks.py
  figures/draw.py
  __pycache__/
hooks: [docs/hooks.py]

nav:
  - Overview: index.md
  - tutorial.md
  - gallery.md
  - coming_from.md
  - Equations: [operators.md, several_variables.md, algebra.md, accuracy.md]
  - Regularization: [solving.md, rules.md, distributions.md]
  - Uncertainty: [posteriors.md, models.md, thesis.md]
  - Speed: [performance.md, dask.md]
  - Development: [testing.md, extending.md, architecture.md]
  - reference.md

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette: {primary: white, accent: blue}
extra_css: [style.css]

markdown_extensions:
  - pymdownx.betterem: {smart_enable: all}  # K*K is no emphasis
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., backends]
          options:
            preload_modules: [opalg_backends]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_", "!^of$"]

validation:
  anchors: warn
  omitted_files: warn
