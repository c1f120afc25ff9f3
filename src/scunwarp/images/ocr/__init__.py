"""Text recognition for searchable PDFs."""

from scunwarp.images.ocr.tesseract import check_ocr_language, list_ocr_languages, recognize_pages

__all__ = ["check_ocr_language", "list_ocr_languages", "recognize_pages"]
