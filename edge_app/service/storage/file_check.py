"""Whether a file of evidence, or a record, still holds what was written."""

import io
import json
import os
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

_CHECKSUM = "user.edgewarden.crc32"  # an extended attribute, which costs no file of its own
_ENDINGS = {".jpg": b"\xff\xd9", ".svg": b"</svg>\n", ".csv": b"\n"}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def store_checksum(path: Path) -> None:
    with suppress(OSError):  # not every file system has such attributes
        os.setxattr(path, _CHECKSUM, _checksum(path.read_bytes()))


def is_intact(path: Path) -> bool:
    """A file without a checksum is judged by what its format can tell."""
    content = path.read_bytes()
    with suppress(OSError):
        return os.getxattr(path, _CHECKSUM) == _checksum(content)
    try:
        return bool(content) and _fits_format(content, path.suffix)
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError):
        return False


def _checksum(content: bytes) -> bytes:
    return b"%08x" % zlib.crc32(content)


def _fits_format(content: bytes, suffix: str) -> bool:
    if suffix in (".json", ".mark"):
        return json.loads(content) is not None
    if suffix == ".wav":
        return int.from_bytes(content[4:8], "little") + 8 == len(content)
    if suffix == ".png":
        return _is_whole_png(content)
    if suffix == ".zip":
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    return content.endswith(_ENDINGS.get(suffix, b""))


def _is_whole_png(content: bytes) -> bool:
    """Each chunk has a length, a type, its data, and a CRC of those two."""
    start = len(_PNG_SIGNATURE)
    kind = b""
    while start < len(content):
        end = start + 8 + int.from_bytes(content[start : start + 4], "big")
        if content[end : end + 4] != zlib.crc32(content[start + 4 : end]).to_bytes(4, "big"):
            return False
        kind = content[start + 4 : start + 8]
        start = end + 4
    return content.startswith(_PNG_SIGNATURE) and kind == b"IEND"
