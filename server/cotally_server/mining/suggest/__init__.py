"""The items most worth adding to a basket: their scores, their evidence, and the lists."""
