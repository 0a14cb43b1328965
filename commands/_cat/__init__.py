"""`cat`: many files under one budget."""
