"""The modal screens. None imports the screen that opens it."""
