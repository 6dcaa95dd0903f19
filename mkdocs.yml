site_name: wakeful
site_dir: target/site
use_directory_urls: false
exclude_docs: site/
hooks: [docs/site/hooks.py]
validation: {anchors: warn, omitted_files: warn}
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: null
            extensions: [docs/site/docstrings.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Home: README.md
  - tutorial.md
  - Jobs: [planning.md, prices.md, hubs.md, nixtla.md, labels.md]
  - Guides:
      - combining.md
      - uncertainty.md
      - daily.md
      - evidence.md
      - files.md
      - times.md
      - conformal.md
      - calibration.md
      - migrating.md
  - Rules and figures: [auto.md, rules.md, thesis.md, benchmarks.md]
  - Methods: [methods/auto.md, methods/calibration.md, methods/diffusion.md]
  - Reference: [api.md, reference.md, saved-format.md, CHANGELOG.md]
  - Developing: [architecture.md, CONTRIBUTING.md]
