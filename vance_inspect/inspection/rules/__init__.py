"""The rules, a family to a file: definitions first, then the code that raises them."""
