"""Every call over plain HTTP, and the explorer's files. Only `--http` imports it."""
