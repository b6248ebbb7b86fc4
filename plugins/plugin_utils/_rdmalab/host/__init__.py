"""What a host and its links say of themselves, read from verbs, sysfs and the drivers."""
