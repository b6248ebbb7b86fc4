"""From an experiment and its hosts to each follower's assignment. No I/O."""
