"""PDF output."""

from scunwarp.images.pdf.writer import PdfPage, write_pdf

__all__ = ["PdfPage", "write_pdf"]
