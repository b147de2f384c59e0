"""The Python client: all that the command line does, with DataFrames in and out."""

from retentate.client.client import Client
from retentate.client.result import Result

__all__ = ["Client", "Result"]
