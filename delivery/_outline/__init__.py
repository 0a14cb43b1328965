"""The definitions in a source file, and the headings in a document. No I/O."""
