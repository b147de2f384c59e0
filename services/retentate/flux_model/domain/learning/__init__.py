"""Models of one column from others: the candidates, their validation and their blend."""
