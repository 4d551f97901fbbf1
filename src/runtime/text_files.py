"""A text file, plain or compressed, within the limit on its size."""

import codecs
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import chardet
import pyarrow as pa

from .errors import HardmodeError
from .files import require_size

HEAD_BYTES = 2 << 20
# Given more code pages to choose from, a detector takes a few accents for Hebrew or Czech.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@dataclass(frozen=True)
class TextFile:
    path: Path
    size: int  # unpacked
    encoding: str
    head: str

    @classmethod
    def open(cls, path: Path) -> Self:
        """Go through the file once: only then are its unpacked size and its first accent known."""
        require_size("the file", path.stat().st_size)
        size, head, sample = 0, b"", b""
        with pa.input_stream(path) as stream:
            while block := stream.read(HEAD_BYTES):
                require_size("the file", size := size + len(block))
                head = head or block
                # Plain ASCII tells nothing. Two blocks are kept, since the first may end within a character.
                if len(sample) <= HEAD_BYTES and (sample or not block.isascii() or b"\0" in block):
                    sample += block
        found = chardet.detect(sample, max_bytes=2 * HEAD_BYTES, include_encodings=_ENCODINGS)
        if (encoding := found["encoding"]) is None:
            raise HardmodeError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'.")
        return cls(path, size, encoding.lower(), codecs.getincrementaldecoder(encoding)().decode(head))

    def read(self) -> str:
        with pa.input_stream(self.path) as stream:
            return str(stream.read(), self.encoding)
