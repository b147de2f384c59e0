"""The jobs of image-gan."""
