"""Events in each camera's format, written from the formats' specifications. x is from the left and y from the top."""

import numpy as np
import pytest

faery = pytest.importorskip("faery")


def dvs128(t, x, y, p):
    words = np.stack([(127 - y) << 8 | (127 - x) << 1 | 1 - p, t % 2**32], 1)
    words = np.insert(words, 1, [0x8000, words[0, 1]], 0)  # an external signal
    return b"#!AER-DAT2.0\r\n#End Of ASCII Header\r\n" + words.astype(">u4").tobytes()


def davis(t, x, y, p, size=(128, 128), others=True):
    words = np.stack([(size[0] - 1 - y) << 22 | (size[1] - 1 - x) << 12 | p << 11, t % 2**32], 1)
    if others:  # a sample of the picture, and an external signal
        words = np.insert(words, 1, [[1 << 31 | 5 << 22 | 77, words[0, 1]], [1 << 10, words[0, 1]]], 0)
    return b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.Davis346B\r\n" + words.astype(">u4").tobytes()


def evt2(t, x, y, p):
    words = np.stack([8 << 28 | t >> 6, p << 28 | (t & 63) << 22 | x << 11 | y], 1)
    return b"% evt 2.0\n" + words.astype("<u4").tobytes()


def evt3(t, x, y, p):
    words, high = [], t[0] >> 12
    for time, column, row, on in zip(t, x, y, p, strict=True):
        words += [8 << 12 | each & 4095 for each in range(high, (time >> 12) + 1)]  # a camera sends every one
        words += [6 << 12 | time & 4095, row, 2 << 12 | on << 11 | column]
        high = time >> 12
    return b"% format EVT3;height=128;width=128\n% end\n" + np.array(words, "<u2").tobytes()


def dat(t, x, y, p):
    words = np.stack([t % 2**32, p << 28 | y << 14 | x], 1)
    return b"% Data file containing CD events.\n% Version 2\n\x0c\x08" + words.astype("<u4").tobytes()


def save_aedat4(path, t, x, y, p):
    node, value = faery.aedat.DescriptionNode, faery.aedat.DescriptionAttribute
    info = node("info", "/outInfo/0/info/", {"sizeX": value("int", 128), "sizeY": value("int", 128)}, [])
    stream = node("0", "/outInfo/0/", {"typeIdentifier": value("string", "EVTS")}, [info])
    events = np.zeros(len(t), faery.EVENTS_DTYPE)
    events["t"], events["x"], events["y"], events["on"] = t, x, y, p
    with faery.aedat.Encoder(path, [node("outInfo", "/outInfo/", {}, [stream])], faery.aedat.LZ4_DEFAULT) as encoder:
        encoder.write(0, events)
