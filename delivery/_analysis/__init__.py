"""Reading the structure of a text: its lines, kind, failures, tables, JSON and definitions. No I/O."""
