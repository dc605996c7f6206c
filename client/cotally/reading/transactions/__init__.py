"""Step 3: from a table whose columns are known to transactions."""
