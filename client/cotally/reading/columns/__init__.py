"""Step 2: what the columns of a table are, and so which layout it has."""
