"""What the main screen asks the user, and does with the answer."""
