"""What is checked and probed before a benchmark runs. No I/O."""
