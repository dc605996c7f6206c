"""Step 1: from bytes, or from an object in memory, to a table."""
