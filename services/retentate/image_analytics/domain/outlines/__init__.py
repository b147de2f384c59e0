"""The outline model, which finds particles of any size, shape and shade."""
