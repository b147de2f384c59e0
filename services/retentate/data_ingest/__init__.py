"""data-ingest: tables in, and the catalogue of all stored things."""
