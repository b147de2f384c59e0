"""The science of flux decline, on arrays and frozen dataclasses."""
