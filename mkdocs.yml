site_name: latentia
site_description: Find hidden structure in measured sequences.
site_dir: build/site
strict: true
use_directory_urls: false # so that the pages also open from disk
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
watch: [src, examples]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # nothing is fetched from the network
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
  palette: { primary: blue grey, accent: deep orange }
extra_css: [style.css]

markdown_extensions:
  - tables
  - toc: { permalink: true, toc_depth: 2 }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { base_path: !relative $config_dir, check_paths: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            line_length: 88
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - Regimes: tutorials/regimes.md
      - Gaps and forecasts: tutorials/gaps.md
      - Copulas: tutorials/copulas.md
      - Images: tutorials/images.md
      - Behavioural models: tutorials/behaviour.md
      - Populations: tutorials/populations.md
      - The data: tutorials/data.md
  - Guide:
      - Series:
          - fitting.md
          - Covariates, counts and channels: studies.md
          - uncertainty.md
          - gaps.md
          - live.md
          - populations.md
          - Chains: chains.md
          - Missing-data patterns: missing-patterns.md
      - Copulas and tests:
          - copulas.md
          - copula-families.md
          - diagnostics.md
      - Behaviour:
          - subjects.md
          - cognitive.md
          - own-models.md
          - hierarchical.md
      - Other data and tools:
          - images.md
          - figures.md
          - workbench.md
          - scaling.md
          - large-series.md
          - scikit-learn.md
  - Reference:
      - formulas.md
      - Command line: reference/command.md
      - Files:
          - tables.md
          - model-files.md
      - limits.md
      - Python: # docs/hooks.py writes these pages
          - reference/latentia.md
          - reference/latentia.pmc.md
          - reference/latentia.population.md
          - reference/latentia.disk.md
          - reference/latentia.copulas.md
          - reference/latentia.diagnostics.md
          - reference/latentia.subjects.md
          - reference/latentia.cognitive.md
          - reference/latentia.hier.md
          - reference/latentia.images.md
          - reference/latentia.missing.md
          - reference/latentia.io.md
          - reference/latentia.plots.md
          - reference/latentia.exceptions.md
  - Coming from:
      - pmcprg: coming-from/pmcprg.md
      - pyEM: coming-from/pyem.md
      - hmmlearn: coming-from/hmmlearn.md
  - Project:
      - performance.md
      - The article's experiments: article.md
      - architecture.md
      - extending.md
