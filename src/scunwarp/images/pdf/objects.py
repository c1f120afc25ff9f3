"""Construction of pypdf's low-level objects from Python values."""

from collections.abc import Mapping
from typing import Any

from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    BooleanObject,
    ByteStringObject,
    DictionaryObject,
    IndirectObject,
    NameObject,
    NumberObject,
    PdfObject,
    StreamObject,
)

_SCALAR_TYPES = {bool: BooleanObject, bytes: ByteStringObject, int: NumberObject, str: NameObject}


def to_pdf_object(value: Any) -> Any:
    """Convert nested dicts, lists and scalars. A str is a PDF name, and bytes are a PDF string."""
    if isinstance(value, PdfObject):
        return value
    if isinstance(value, Mapping):
        return DictionaryObject({NameObject(key): to_pdf_object(item) for key, item in value.items()})
    if isinstance(value, list):
        return ArrayObject(map(to_pdf_object, value))
    return _SCALAR_TYPES[type(value)](value)


def add_object(writer: PdfWriter, value: Any) -> IndirectObject:
    """Add `value` to the document as an indirect object, and return the reference to it."""
    return writer._add_object(to_pdf_object(value))  # pypdf has no public equivalent, hence its upper version bound


def add_stream(writer: PdfWriter, data: bytes, entries: Mapping[str, Any] | None = None) -> IndirectObject:
    """Add a compressed stream with the dictionary `entries`, and return the reference to it."""
    stream = StreamObject()
    stream.update(to_pdf_object(entries or {}))
    stream.set_data(data)
    return add_object(writer, stream.flate_encode())
