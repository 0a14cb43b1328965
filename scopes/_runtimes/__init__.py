"""Runtimes: the places where commands run."""
