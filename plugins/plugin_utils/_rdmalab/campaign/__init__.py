"""What is open across the runs of a results folder: retests, repairs, the sign-off and history. No I/O."""
