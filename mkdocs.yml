site_name: scunwarp
site_description: Turn a slanted, small or blurry picture of a screen into a straight, sharp one.

theme: readthedocs

nav:
  - Overview: index.md
  - Installation: installation.md
  - Usage:
      - Python: api.md
      - Coordinates and image types: conventions.md
      - Moiré removal and tone correction: restoration.md
      - Slides from videos and photos: slides.md
      - PyTorch pipelines: pytorch.md
      - ONNX export: onnx.md
      - Command line: command-line.md
      - File formats and errors: files.md
      - PDF output and OCR: pdf.md
      - Web interface: web.md
      - Devices and processes: devices.md
      - Distributed processing with Ray: cluster.md
  - Models:
      - Checkpoints and the Hugging Face Hub: checkpoints.md
      - Training and fine-tuning: training.md
      - STEN model card: model-cards/sten.md
      - Finder model card: model-cards/finder.md
      - Restorer model card: model-cards/restorer.md
      - Tone estimator model card: model-cards/tone.md
  - Method:
      - Architecture: how-it-works.md
      - Differences from the paper: paper.md
      - Screen detection geometry: geometry.md
      - Benchmarks: benchmarks.md
      - Limitations: limits.md
  - API reference: reference.md
  - Contributing: contributing.md
  - Changelog: changelog.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.snippets:
      check_paths: true
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            filters: ["!^_", "^__(call|matmul)__$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_overloads: false
            show_root_heading: true
            show_source: false
