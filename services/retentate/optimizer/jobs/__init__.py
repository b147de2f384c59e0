"""Each job reads a request, calls the science and describes the outcome."""
