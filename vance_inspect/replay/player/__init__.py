"""Playing a Plan against a Brain."""
