# The manual as a site. scripts/docs gathers the pages and builds it.
# There is no `nav`, so a new page in docs/ is listed by itself, under its first heading.
site_name: Retentate
docs_dir: build/pages
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false # it would be loaded from another host
validation:
  absolute_links: warn
  anchors: warn
