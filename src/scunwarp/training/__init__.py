"""Training of both networks. Nothing that unwarps an image imports this package."""
