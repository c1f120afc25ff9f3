"""The restorer's training pairs and loss."""
