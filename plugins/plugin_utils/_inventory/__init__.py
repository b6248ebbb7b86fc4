"""What an inventory says: our variables, and hosts as they are known before any is contacted."""
