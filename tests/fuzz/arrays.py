"""NumPy files without NumPy."""

import io
import math
import struct
import zipfile

CODES = {"b1": "?", "u1": "B", "i1": "b", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "i8": "q"}
CODES |= {"u8": "Q", "f2": "e", "f4": "f", "f8": "d", "S1": "B"}


def npy(descriptor, shape, fortran=False, version=1):
    """Floats lie in [-1, 1], and integers are 0 or 1."""
    count = math.prod(shape)
    values = [math.sin(i * i) if descriptor[1] == "f" else i % 2 for i in range(count)]
    data = struct.pack(f"{descriptor[0]}{count}{CODES[descriptor[1:]]}", *values)
    header = f"{ {'descr': descriptor, 'fortran_order': fortran, 'shape': tuple(shape)} }\n"
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header.encode() + data


def archive(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as opened:
        for name, data in members.items():
            opened.writestr(zipfile.ZipInfo(name), data, compression)
    return file.getvalue()


def seeds():
    for code in CODES:
        yield npy(f"<{code}", (3, 2))
        yield npy(f">{code}", (2, 3, 2, 2), fortran=True, version=2)
    for shape in (), (0,), (2, 2, 2, 3), (1,) * 9:
        yield npy("<f4", shape)
    members = {"x.npy": npy("<f4", (4, 3)), "labels.npy": npy("<i8", (4,))}
    yield archive(members)
    yield archive(members, zipfile.ZIP_DEFLATED)
    yield archive({"data/arr_0.npy": npy("<f8", (4, 3), fortran=True), "notes.txt": b"x"})
