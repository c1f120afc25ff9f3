"""Training data, loss and validation for the screen finder."""
