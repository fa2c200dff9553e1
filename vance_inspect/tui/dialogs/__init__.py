"""What the workbench asks the user, and does with the answer."""
