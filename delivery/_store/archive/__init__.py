"""Records that every worker can read. An `Archive` holds the bytes; `SharedRecords` joins it to a local store."""
