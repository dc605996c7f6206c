"""Pattern growth on bitmaps: the one kernel under every search."""
