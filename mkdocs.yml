# The manual as a site. scripts/docs gathers the pages and builds it.
site_name: Retentate
docs_dir: build/pages
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false # it would be loaded from another host
validation:
  omitted_files: warn # so the build fails until a new page is listed below
  absolute_links: warn
  anchors: warn
nav:
  - Start here:
      - docs/tutorial.md
      - docs/gallery.md
      - docs/terms.md
      - Installing, and an overview: README.md
  - The workbench:
      - docs/workbench.md
      - docs/reports.md
      - docs/organising.md
  - Your data:
      - docs/tables.md
      - docs/logs.md
      - Column roles: docs/roles.md
  - Bench tests:
      - docs/flux.md
      - docs/permeability.md
      - docs/cleaning-cycle.md
      - docs/sizing.md
      - docs/comparing.md
      - docs/recovery.md
      - docs/solutes.md
      - docs/cake.md
      - docs/batches.md
  - Plants:
      - docs/plant.md
      - docs/steps.md
      - docs/ro.md
      - docs/monitors.md
      - docs/feeding.md
  - Experiments and models:
      - docs/experiments.md
      - docs/surfaces.md
      - docs/optimising.md
      - docs/structures.md
      - docs/exploring.md
      - docs/training.md
      - docs/tuning.md
      - docs/distillation.md
  - Micrographs:
      - docs/micrographs.md
      - docs/sem.md
      - docs/pores.md
      - docs/fibres.md
      - docs/thickness.md
      - docs/viewer.md
      - docs/generation.md
      - docs/detector.md
  - Python and other programs:
      - docs/client.md
      - docs/library.md
      - Library reference: docs/library-reference.md
      - docs/grpc.md
  - Running servers:
      - docs/servers.md
      - docs/deployment.md
  - Reference:
      - docs/options.md
      - docs/formats.md
      - docs/validation.md
      - docs/papers.md
  - The project:
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
