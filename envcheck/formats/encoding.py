"""Text from bytes, in the encodings that users' editors and shells write."""

from __future__ import annotations

import codecs


def decode_text(content: bytes) -> str:
    """UTF-8, UTF-16 by its byte-order mark, or GBK. Bytes that fit none of them become U+FFFD."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    for encoding in ("utf-8-sig", "gb18030"):
        try:
            return content.decode(encoding)
        except UnicodeDecodeError:
            continue
    return content.decode("utf-8-sig", "replace")
