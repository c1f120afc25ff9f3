"""Random HTML pages for the browser to render."""
