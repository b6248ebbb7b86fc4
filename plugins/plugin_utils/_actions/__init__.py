"""What the action plugins share: their base classes, and the values that pass between tasks."""
