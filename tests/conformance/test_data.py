"""Sound, CSV and image files, batches and folders. Python's own modules and Pillow write the files,
and a program that returns its inputs shows what Wick read."""

import csv
import io
import json
import wave
import zipfile

import numpy as np
import pytest
import wick as module
from harness.cli import wick
from harness.model import load_outputs
from harness.paths import ROOT
from PIL import Image
from scipy.io import wavfile

RANDOM = np.random.default_rng(0)
DIGITS = ROOT / "examples/digits"


@pytest.fixture
def read(tmp_path):
    """read(data, x="f32<1x4>") gives what the inputs receive, and what Wick said."""

    def run(data, status=0, **inputs):
        lines = [f"%{name} = input : {type_}" for name, type_ in inputs.items()]
        lines += [f"output %{name}" for name in inputs]
        graph, program, result = (tmp_path / name for name in ("e.wir", "e.pte", "e.npz"))
        graph.write_text("graph {\n" + "\n".join(lines) + "\n}\n")
        wick("compile", graph, "--target", "cpu", "-o", program)
        said = wick("run", program, "--input", data, "-o", result, status=status).stderr
        return said if status else (*load_outputs(result), said)

    return run


def same(actual, expected):
    np.testing.assert_array_equal(actual, np.asarray(expected, actual.dtype), strict=True)


def save_wave(path, samples, width=2, rate=16000):
    """`samples` are signed, with a row for each time."""
    samples = np.asarray(samples).reshape(len(samples), -1 if len(samples) else 1)
    stored = (samples + 128 * (width == 1)).astype("<i4").reshape(-1, 1).view(np.uint8)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(stored[:, :width].tobytes())
    return path


def pcm(*shape, bits=16):
    return RANDOM.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape)


@pytest.mark.parametrize("width", (1, 2, 3, 4))
def test_pcm_of_any_width_is_scaled_to_one(width, read, tmp_path):
    samples = pcm(40, bits=8 * width)
    x, said = read(save_wave(tmp_path / "a.wav", samples, width), x="f32<1x40>")
    same(x, samples[None] / 2 ** (8 * width - 1))
    assert "warning" not in said


def test_float_sound_and_int16_inputs(read, tmp_path):
    floats, samples = np.float32([0.25, -1.5, 1, 1e-3]), pcm(4)
    wavfile.write(tmp_path / "float.wav", 8000, floats)
    same(read(tmp_path / "float.wav", x="f32<4>")[0], floats)
    same(read(tmp_path / "float.wav", x="i16<4>")[0], [8192, -32768, 32767, 33])
    same(read(save_wave(tmp_path / "a.wav", samples), x="i16<4>")[0], samples)


def test_stereo_fills_two_channels_or_is_averaged(read, tmp_path):
    samples = pcm(8, 2)
    path, real = save_wave(tmp_path / "a.wav", samples), samples / 32768
    same(read(path, x="f32<1x2x8>")[0], real.T[None])
    same(read(path, x="f32<2x8>")[0], real.T)
    same(read(path, x="f32<1x8x2>")[0], real[None])
    x, said = read(path, x="f32<1x1x8>")
    same(x, real.mean(1)[None, None])
    assert "2 channels" in said and "averaged" in said


def test_clips_are_cut_into_frames_or_padded(read, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    long, short = pcm(27), pcm(5)
    for name, samples in ("a.wav", long), ("b.WAV", short), ("c.wav", short):
        save_wave(folder / name, samples)
    frames = np.concatenate([long[:24], *[np.pad(short, (0, 3))] * 2]).reshape(5, 1, 8)
    x, said = read(folder, x="i16<1x8>")
    same(x, frames)
    assert "the last 3 samples of" in said and "has 5 samples, and is padded" in said
    assert said.count("padded") == 1 and "1 more of the files" in said
    same(read(folder, x="i16<5x8>")[0], frames.reshape(1, 5, 8))


def test_frames_carry_state_within_a_file(tmp_path):
    (folder := tmp_path / "clips").mkdir()
    clips = {name: np.abs(pcm(6, 1, 16, 1)) // 2 for name in "ab"}
    program = module.load(ROOT / "tests/released/state.pte")
    expected = np.concatenate([program.run(clip / 32768) for clip in clips.values()])
    for name, clip in clips.items():
        save_wave(folder / f"{name}.wav", clip.ravel())
    same(program.run(folder), expected)


def test_wrong_sound_is_named(read, tmp_path):
    (folder := tmp_path / "clips").mkdir()
    path = save_wave(folder / "a.wav", pcm(400))
    save_wave(folder / "b.wav", pcm(8), rate=44100)
    assert "44100 Hz, but" in read(folder, 1, x="f32<1x8>")
    assert "spectrogram" in read(path, 1, x="f32<1x1x49x10>")
    assert "float or int16" in read(path, 1, x="i64<1x8>")
    assert "the model has 2" in read(path, 1, x="f32<8>", y="f32<8>")
    assert "no sound" in read(save_wave(tmp_path / "empty.wav", []), 1, x="f32<8>")
    path.write_bytes(path.read_bytes()[:444])
    assert "shorter than its header" in read(path, x="f32<8>")[1]
    path.write_bytes(path.read_bytes()[:20])
    assert "cannot decode" in read(path, 1, x="f32<8>")


ROWS = [[0.5, -1.25, 3.0], [1e-7, 2.0, 1234.5], [7.0, 0.125, -0.75]]
NAMES = ["ax", "température", "z, raw"]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def saved_by_numpy(**options):
    text = io.StringIO()
    np.savetxt(text, ROWS, **options)
    return text.getvalue()


TABLES = {
    "bare": table(ROWS, lineterminator="\n").strip().encode(),
    "header and BOM": table([NAMES, *ROWS]).encode("utf-8-sig"),
    "Latin-1": table([NAMES, *ROWS]).encode("latin-1"),
    "UTF-16": table([NAMES, *ROWS], dialect="excel-tab").encode("utf-16"),
    "decimal commas": table([NAMES, *ROWS], delimiter=";").replace(".", ",").encode(),
    "quoted decimal commas": table(ROWS, quoting=csv.QUOTE_ALL).replace(".", ",").encode(),
    "hint": ("sep=;\r\n" + table(ROWS, delimiter=";")).encode(),
    "blank lines": ("\n" + table(ROWS).replace("\r", ",\r\n") + ",,,\n \n\n").encode(),
    "spaces": table(ROWS).replace(",", " ,  ").replace("-1", "\N{MINUS SIGN}1").encode(),
    "numpy": saved_by_numpy(header="a b c", fmt="%20.10f").encode(),
    "numpy with commas": saved_by_numpy(header="a,b,c", delimiter=",").encode(),
    "thousands": table([[f"{x:,}" for x in row] for row in ROWS]).encode(),
    **{
        f"thousands {name}": table([[f"{x:_}" for x in row] for row in ROWS], delimiter=";")
        .translate(str.maketrans("_.", marks))
        .encode()
        for name, marks in {"de": ".,", "fr": "\u202f,", "sv": "\xa0,", "ch": "'."}.items()
    },
    "shuffled numbers": table([["x2", "x[0]", "X_1"], *np.roll(ROWS, 1, 1)]).encode(),
}


@pytest.mark.parametrize("how", TABLES)
def test_a_table_however_it_was_saved(how, read, tmp_path):
    (path := tmp_path / "data.csv").write_bytes(TABLES[how])
    x, said = read(path, x="f32<1x3>")
    same(x, np.array(ROWS)[:, None])
    assert "warning" not in said


@pytest.mark.parametrize("text", ['"1,234",1.5,"-2,000,000"', "1.234;1,5;-2.000.000,0"])
def test_one_cell_shows_what_separates_thousands(text, read, tmp_path):
    (path := tmp_path / "data.csv").write_text(text)
    same(read(path, x="f32<3>")[0], [1234, 1.5, -2e6])


ANNOTATED = {
    "'Label'": [[*NAMES, "Label"], *([*row, 1] for row in ROWS)],
    "'timestamp_ms'": [["timestamp_ms", *NAMES], *([10, *row] for row in ROWS)],
    "column 1 ": [["2024-01-01 10:00:00", *row] for row in ROWS],
    "no input reads column 1": [["", 0, 1, 2], *([i, *row] for i, row in enumerate(ROWS))],
    "taken as a header": [[0, 1, 2], *ROWS],
    "starts at line 5": [["Run 7"], [], NAMES, ["g", "K", "m"], *ROWS],
}


@pytest.mark.parametrize("warning", ANNOTATED)
def test_what_is_not_data_is_named(warning, read, tmp_path):
    (path := tmp_path / "data.csv").write_text(table(ANNOTATED[warning]))
    x, said = read(path, x="f32<1x3>")
    same(x, np.array(ROWS)[:, None])
    assert warning in said


@pytest.mark.parametrize(
    "text, type_, cause",
    (
        ("1,2,3,4\n", "f32", "call it 'label' or 'time'"),
        ("a,b,label\n1,2,3\n", "f32", "leaving out 'label'"),
        ("a,b,c\n1,2,3\n\n4,,6\n", "f32", "line 4 of"),
        ("1,oops,3\n4,5,6\n", "f32", "'oops' in column 2"),
        ("1,2,3\n4,5,6,7\n", "f32", "has 4 fields"),
        ("1,2,3\n4,5\n", "f32", "nothing in column 3"),
        ('"1,234",2,3\n', "f32", "separate thousands"),
        ("1.234;2,5;3\n", "f32", "separate thousands"),
        ("512;-981;1.234\n", "f32", "'1.234' in column 3, whose point could"),
        ("1,234.5;1.234,5;3\n", "f32", "separate thousands"),
        ("1;2;3\n1;2;12 34\n", "f32", "'12 34' in column 3"),
        ("a,b,c\nn/a,#REF!,NA\n1,2,3\n", "f32", "line 2 of"),
        ('1,"2,3\n', "f32", "quote"),
        ("#DIV/0!,2,3\n4,5,6\n", "f32", "'#DIV/0!' in column 1"),
        ("a,1,2,3\nTotal,1,2,3\n", "f32", "no sample"),
        ("a,b,c\n", "f32", "no numbers"),
        ("1,2.5,3\n", "i64", "whole numbers"),
        ("1,2,9007199254740993\n", "i64", "whole numbers"),
        ("1,2,256\n", "u8", "from 0 to 255"),
        ("1\n2\n", "f32", "takes 3 such lines"),
    ),
)
def test_a_wrong_table_gets_the_cause(text, type_, cause, read, tmp_path):
    (path := tmp_path / "data.csv").write_text(text)
    assert cause in read(path, 1, x=f"{type_}<1x3>")


def test_missing_cells_count_towards_the_limit(read, tmp_path):
    (path := tmp_path / "data.csv").write_text(",".join("x" * 12000) + "\n1" * 12000)
    assert "limit of 134217728 cells" in read(path, 1, x="f32<12000>")


def test_columns_feed_inputs_by_name(read, tmp_path):
    (path := tmp_path / "data.csv").write_text("on,x_0,id,x_1\nTrue,0.5,7,1\nFalse,2,8,3\n")
    x, id_, on, _ = read(path, x="f32<2>", id="i64<1>", on="bool<1>")
    same(x, [[0.5, 1], [2, 3]])
    same(id_, [[7], [8]])
    same(on, [[True], [False]])
    assert "Call them y, or y_0" in read(path, 1, x="f32<2>", y="f32<1>")


def test_a_folder_of_tables_must_agree_on_its_columns(read, tmp_path):
    (folder := tmp_path / "data").mkdir()
    (folder / "a.csv").write_text("u,v\n1,2\n")
    (folder / "b.csv").write_text("time,u,v\n0,3,4\n")
    same(read(folder, x="f32<2>")[0], [[1, 2], [3, 4]])
    (folder / "c.csv").write_text("v,u\n6,5\n")
    assert "has the columns 'v', 'u', but" in read(folder, 1, x="f32<2>")


def test_lines_of_a_series_are_cut_into_windows(read, tmp_path):
    series = RANDOM.normal(size=(11, 3))
    (path := tmp_path / "data.csv").write_text(table([["x", "y", "z"], *series]))
    windows = series[:10].reshape(2, 1, 5, 3)
    same(read(path, x="f32<1x5x3>")[0], windows)
    x, said = read(path, x="f32<1x3x5>")
    same(x, windows.swapaxes(2, 3))
    assert "the last 1 line" in said


def test_labels_from_a_table(tmp_path):
    images, labels = np.load(DIGITS / "test.npz")["image"][:40], np.load(DIGITS / "labels.npy")[:40]
    labels[::3] = (labels[::3] + 1) % 10
    (folder := tmp_path / "images").mkdir()
    names = [f"{index:02}.npy" for index in range(40)]
    for name, image in zip(names, images, strict=True):
        np.save(folder / name, image)
    np.save(tmp_path / "labels.npy", labels)

    def compare(path, status=0):
        files = DIGITS / "model.pt2", ROOT / "tests/released/cpu.pte", "--input", folder
        process = wick("compare", *files, "--labels", path, "--json", status=status)
        return process.stderr if status else json.loads(process.stdout)

    expected, path = compare(tmp_path / "labels.npy"), folder / "labels.csv"
    by_name = [[f"C:\\data\\{name}", label] for name, label in zip(names, labels, strict=True)]
    for rows in (labels[:, None], [labels], [["id", "Label"], *enumerate(labels)], by_name[::-1]):
        path.write_text(table(rows), encoding="utf-16")
        assert compare(path) == expected
    for rows, cause in (
        (by_name[1:], "no line for"),
        ([*by_name, by_name[0]], "more than one line"),
        ([["a", "b"], *enumerate(labels)], "column 'a' or 'b'"),
        ([["id", "label"], [0, "cat"]], "number the classes"),
        ([[f"other{name}", 1] for name in names], "no line for"),
        ([["label"], ["#N/A"], *labels[1:, None]], "'#N/A' in column 'label'"),
        (labels[1:, None], "holds 39 labels"),
    ):
        path.write_text(table(rows))
        assert cause in compare(path, status=1)

    # macOS stores an accent apart from its letter, and Excel's plain CSV is not UTF-8.
    for name in names:
        (folder / name).rename(folder / f"e\N{COMBINING ACUTE ACCENT}{name}")
    rows = [[f"é{name}", label] for name, label in zip(names, labels, strict=True)][::-1]
    path.write_text(table(rows), encoding="utf-8-sig")
    assert compare(path) == expected
    path.write_text(table(rows), encoding="cp1252")
    assert "save the table as UTF-8" in compare(path, status=1)
    with zipfile.ZipFile(path := tmp_path / "labels.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "")
    assert "save the sheet as CSV" in compare(path, status=1)


def test_images_of_16_bits_and_bitmaps(read, tmp_path):
    deep = RANDOM.integers(0, 1024, (6, 8), np.uint16)
    Image.fromarray(deep).save(path := tmp_path / "deep.png")
    same(read(path, x="f32<1x1x6x8>")[0], deep[None, None] / np.float32(65535))
    halved = Image.fromarray(deep.astype(np.float32)).resize((4, 3), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(read(path, x="f32<3x4>")[0] * 65535, halved, atol=1)
    x, said = read(path, x="u8<6x8>")
    same(x, np.rint(deep / 257))
    assert "has 16 bits" in said

    colours = Image.fromarray(RANDOM.integers(0, 256, (6, 7, 3), np.uint8))
    for mode in ("RGB", "RGBA", "L", "P", "1"):
        colours.convert(mode).save(path := tmp_path / "image.bmp")
        same(read(path, x="u8<6x7x3>")[0], Image.open(path).convert("RGB"))


@pytest.mark.parametrize("offset", (18, 22), ids=("width", "height"))
def test_an_empty_bitmap_is_refused(offset, read, tmp_path):
    Image.new("RGB", (7, 6)).save(path := tmp_path / "image.bmp")
    whole = path.read_bytes()
    path.write_bytes(whole[:offset] + bytes(4) + whole[offset + 4 :])
    assert "has no pixels" in read(path, status=1, x="u8<6x7x3>")


@pytest.mark.parametrize("shape", ((12, 5), (12, 1, 5), (3, 4, 5), (2, 6, 5), (1, 12, 5)))
@pytest.mark.parametrize("batch", (1, 4))
def test_samples_are_regrouped(shape, batch, read, tmp_path):
    x, y = RANDOM.normal(size=shape), RANDOM.integers(0, 9, shape)
    np.savez(path := tmp_path / "data.npz", x=x, y=y)
    *inputs, said = read(path, x=f"f32<{batch}x5>", y=f"i64<{batch}x5>")
    for actual, given in zip(inputs, (x, y), strict=True):
        same(actual, given.reshape(-1, batch, 5))
    assert "warning" not in said


def test_a_batch_spans_files_and_the_last_is_filled_up(read, tmp_path):
    (folder := tmp_path / "data").mkdir()
    x = RANDOM.normal(size=(10, 5))
    for name, part in ("a", x[0]), ("b", x[1:5]), ("c", x[:0]), ("d", x[5:]):
        np.save(folder / name, part)
    actual, said = read(folder, x="f32<4x5>")
    same(actual, np.concatenate([x, x[:2]]).reshape(3, 4, 5))
    assert "has 10 samples" in said and "repeating 2" in said

    np.save(tmp_path / "labels.npy", x.argmax(1))
    files = tmp_path / "e.wir", tmp_path / "e.pte", "--input", folder
    assert (
        "accuracy: 100.00%" in wick("compare", *files, "--labels", tmp_path / "labels.npy").stdout
    )


def test_the_sequences_of_a_model_with_state_are_not_regrouped():
    with pytest.raises(module.InputError, match="keeps state"):
        module.load(ROOT / "tests/released/state.pte").run(np.zeros((5, 2, 16, 1), np.float32))


def test_nor_are_they_for_calibration():
    model, calls = ROOT / "tests/released/keywords/model.pt2", np.zeros((5, 2, 16, 1), np.float32)
    with pytest.raises(module.InputError, match="keeps state"):
        module.compile(model, "tosa-int", calls)


def test_skipped_files_are_counted(read, tmp_path):
    for name in ("yes", "no", "no/old"):
        (tmp_path / "data" / name).mkdir(parents=True)
        save_wave(tmp_path / "data" / name / "a.wav", [len(name)])
    for name in ("index.csv", "yes/b.mp3", "yes/c.mp3", "labels.csv", ".DS_Store"):
        (tmp_path / "data" / name).write_text("1\n")
    x, said = read(tmp_path / "data", x="i16<1>")
    same(x, [[2], [3]])
    assert "reading 2 files of audio" in said and "skipping 3 files" in said and "1 folder" in said


def test_python_does_not_overwrite_a_file_of_its_data(tmp_path):
    np.save(sample := tmp_path / "a.npy", np.zeros((1, 1, 8, 8), np.float32))
    before = sample.read_bytes()
    with pytest.raises(module.OptionError, match="folder of inputs"):
        module.compile(DIGITS / "model.pt2", "cpu", tmp_path, output=sample)
    assert sample.read_bytes() == before
