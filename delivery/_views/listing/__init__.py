"""Showing a listing of files as folders with counts."""
