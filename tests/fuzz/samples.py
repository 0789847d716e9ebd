"""Small CSV, WAV and image files, and the files that go with a program."""

import io
import struct
import wave
import zlib

TABLES = (
    "1,2,3\n4,5,6\n7,8,9\n",
    'sep=;\nTitle\ntime;a;b;c;label\n0:01;1,5;"2";-3e2;cat\n\n0:02;1;2;3;dog\n',
    ",0,1,2\n0,0.5,nan,1\n1,2,3,4\n",
    "x_1\tx[0]\ty\tfile\n1\t2\tTrue\ta/b.png\n3\t4\t7\tc.png\n",
    "# x0 x1 y\n1  2 3\n4  5 6\n",
    "label\n0\n1\n2\n1\n",
)


def sound(channels, width):
    file = io.BytesIO()
    with wave.open(file, "wb") as opened:
        opened.setparams((channels, width, 8000, 0, "NONE", ""))
        opened.writeframes(bytes(range(10 * channels * width)))
    return file.getvalue()


def png(bits, colour_type, channels):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = struct.pack(">IIBBBBB", 7, 3, bits, colour_type, 0, 0, 0)
    rows = b"".join(bytes([row + 1, *range(7 * channels * bits // 8)]) for row in range(3))
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows, 0), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def bmp():
    header = struct.pack("<IIIIiiHH24x", 102, 0, 54, 40, 4, 4, 1, 24)
    return b"BM" + header + bytes(range(48))


def jpeg():
    """One grey block, whose two codes each have one symbol."""
    segments = [
        (0xDB, bytes([0, *[1] * 64])),
        (0xC0, bytes([8, 0, 8, 0, 8, 1, 1, 0x11, 0])),
        *((0xC4, bytes([table, 1, *[0] * 16])) for table in (0, 16)),
        (0xDA, bytes([1, 1, 0, 0, 63, 0])),
    ]
    body = b"".join(struct.pack(">BBH", 255, kind, len(data) + 2) + data for kind, data in segments)
    return b"\xff\xd8" + body + b"\x3f\xff\xd9"


def settings(board):
    """See settings_fuzzer.c. `board` is the text of an .ini."""
    yield from (board.encode(encoding) for encoding in ("utf-8", "utf-16"))
    timing = "Sram_burst_length=32\nSram_read_latency=32\nOffChipFlash_max_reads=2\n"
    yield board.replace("[Memory", timing + "[Memory").encode() + b"arena_cache_size=65536\n"
    yield (board + "[System_Config.Board]\ninherit=System_Config.Other\n").encode()
    yield b"wick-step 0 cycles 9 npu 0 beats 0 0 0\r\nwick-step 1 cycles 90 npu 70 beats 1 2 3\n"
    yield from (bytes(length) + b"\1" for length in range(1, 120, 7))


def seeds():
    yield from (png(8, 0, 1), png(8, 2, 3), png(16, 2, 3), png(8, 6, 4), bmp(), jpeg())
    yield from (text.encode() for text in TABLES)
    yield TABLES[1].replace("\n", "\r\n").encode("utf-16")
    yield from (sound(channels, width) for channels in (1, 2) for width in (1, 2, 3, 4))
