"""The values that every other part passes around: budgets, channels, outputs and references."""
