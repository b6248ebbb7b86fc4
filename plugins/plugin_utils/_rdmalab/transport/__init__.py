"""Creating, connecting and destroying what the engine posts to."""
