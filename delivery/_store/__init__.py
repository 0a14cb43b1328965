"""Where omitted output is kept. `Store` holds the rules; a `Shelf` holds the bytes, in files or in memory."""
