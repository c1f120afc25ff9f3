"""The networks. They know tensors only: no files, no Pillow, no tiles."""
