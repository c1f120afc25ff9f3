"""A local web page that turns photos into PNGs or a PDF, with corrections by hand. Requires the `web` extra.

The browser (`static/`) owns the talk: its pages, their order and every edit. The server holds the photos and
computes results from requests that state all of their inputs.
"""
