"""The jobs of image-analytics."""
