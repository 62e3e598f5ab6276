# `make docs` builds the site into site/. It first makes the trees of links in .links.
site_name: casa
site_description: What is where, from two ears, in real time
docs_dir: .links/manual
exclude_docs: |
  *.onnx
  *.npz
  __pycache__/

nav:
  - Overview: README.md
  - Tutorial: docs/tutorial.md
  - Using casa:
      - docs/usage.md
      - docs/dashboard.md
      - docs/python.md
      - docs/recordings.md
      - docs/robot.md
      - docs/microphones.md
      - docs/bus.md
      - docs/ros.md
      - docs/service.md
      - docs/own_voice.md
      - docs/wiring.md
      - docs/reflex.md
      - docs/directions.md
      - docs/alerts.md
      - docs/extraction.md
      - docs/speech.md
      - docs/scenes.md
  - For research:
      - docs/front_end.md
      - docs/data_sets.md
      - docs/scoring.md
  - Changing it:
      - docs/presets.md
      - docs/plugins.md
      - docs/training.md
      - docs/studies.md
  - Reference:
      - docs/api.md
      - docs/formats.md
      - docs/recipes.md
      - docs/measures.md
      - docs/architecture.md
  - How well it hears:
      - docs/results.md
      - docs/baselines.md
      - Model cards: models/shipped/README.md
  - The project:
      - docs/contributing.md
      - CHANGELOG.md
not_in_nav: models/shipped/*.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # or each reader's browser would fetch it from a third party

extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

hooks: [scripts/site_hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.links]
          options:
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            filters: ["!^_", "!^model_config$"]
