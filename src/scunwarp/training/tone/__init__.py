"""The tone estimator's training pairs and loss."""
