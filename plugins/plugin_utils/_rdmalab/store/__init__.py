"""A run's journal and results.json. No other package knows of an older format."""
