"""From a stored result to HTML, figures and CSV."""
