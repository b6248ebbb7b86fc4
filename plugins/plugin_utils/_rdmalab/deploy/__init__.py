"""What a host needs before it can run the program: its sources, its wheels and its engine."""
