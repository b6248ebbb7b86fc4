"""What links say of themselves: the tools' outputs, and how far each link is from its limits."""
