"""The training task of STEN: content, degradations, pairs and the loss."""
