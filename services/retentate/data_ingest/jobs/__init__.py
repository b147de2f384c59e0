"""The jobs of data-ingest."""
