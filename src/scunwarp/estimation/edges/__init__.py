"""Selection and subpixel tracing of a screen's edges."""
