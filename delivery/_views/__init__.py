"""What to show of a text: the sheet, and a file of views for each kind. No I/O."""
