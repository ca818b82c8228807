"""Images, WAV files and CSV files, as people really save them."""

import io
import wave

import numpy as np
import pytest
from PIL import Image

import tflower
from tflower.formats.samples.finding import find_samples
from tflower.formats.samples.preparation import Preparation, Scaling
from tflower.formats.samples.reading import decoder_for, feeds_of
from tflower.ir import types
from tflower.ir.dims import ANY

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GREY = PIXELS[..., 0]


def read(path, *shape, dtype=types.f32, inputs=None, **settings):
    """The array of each call, or with `inputs` its whole feed."""
    wanted = {"x": types.TensorType(tuple(ANY if x is None else x for x in shape), dtype)}
    how = Preparation.of(settings)
    decoder = decoder_for(find_samples(path), inputs or wanted, how)
    feeds = feeds_of(decoder, decoder.samples(how.max_samples), how.scaling or Scaling())
    return [feed if inputs else feed["x"] for _, feed in feeds]


def saved(folder, image, name="a.png", **options):
    (folder / name).parent.mkdir(exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        folder / name, **options
    )
    return folder / name


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((None, 6, 8, 3), PIXELS[None]),
        ((1, 3, 6, 8), PIXELS.transpose(2, 0, 1)[None]),
        ((None, 3, None, None), PIXELS.transpose(2, 0, 1)[None]),
        ((None, None, None, None), PIXELS[None]),
        ((None, None, 3), PIXELS),
        ((2, 6, 8, 3), np.stack([PIXELS, PIXELS])),
    ],
)
def test_an_image_takes_the_layout_of_the_input(tmp_path, shape, expected):
    assert np.array_equal(read(saved(tmp_path, PIXELS), *shape), [expected])


@pytest.mark.parametrize("shape", [(1, 6, 6, 1), (1, 1, 6, 6), (None, 6, 6), (None, 36), (6, 6)])
def test_grey_inputs(tmp_path, shape):
    [found] = read(saved(tmp_path, GREY[:, :6]), *shape)
    assert np.array_equal(found.ravel(), GREY[:, :6].ravel())


def test_every_way_to_store_an_image_gives_its_pixels(tmp_path):
    image, exif = Image.fromarray(GREY), Image.Exif()
    exif[0x0112] = 6
    saved(tmp_path, image.transpose(Image.Transpose.ROTATE_90), "turned.png", exif=exif)
    saved(tmp_path, GREY.astype(np.uint16) * 257, "deep.png")
    saved(tmp_path, image.convert("P"), "palette.png", transparency=bytes(range(256)))
    saved(tmp_path, np.dstack([GREY, GREY, GREY, 255 - GREY]), "alpha.png")
    saved(tmp_path, image.convert("LA"), "grey_alpha.PNG")
    saved(tmp_path, image, "misnamed.jpg", format="BMP")
    assert np.array_equal(read(tmp_path, 6, 8, 3), [np.dstack([GREY] * 3)] * 6)


def test_scaling_follows_the_order_of_the_channels(tmp_path):
    settings = {"input_mean": "1,2,3", "input_std": 2, "channel_order": "bgr"}
    [found] = read(saved(tmp_path, PIXELS), 3, 6, 8, **settings)
    assert np.array_equal(found.transpose(1, 2, 0), (PIXELS[..., ::-1] - np.array([1, 2, 3])) / 2)


@pytest.mark.parametrize(
    ("resize", "corner", "left"), [("stretch", 50, 50), ("crop", 200, 200), ("pad", 0, 50)]
)
def test_resizing(tmp_path, resize, corner, left):
    bands = np.tile(np.uint8([50, 200, 200, 50]).repeat(20), (20, 1))
    [found] = read(saved(tmp_path, bands), 12, 12, resize=resize)
    assert (found[0, 0], found[6, 0], found[6, 6]) == (corner, left, 200)


def test_a_folder_of_classes_with_stray_files(tmp_path):
    for number in range(6):
        saved(tmp_path, np.full((5, 5), number, np.uint8), f"{'ab'[number // 3]}/{number}.png")
    for name in (".DS_Store", "Thumbs.db", "labels.txt", "labels.csv", "a/._0.png"):
        (tmp_path / name).write_bytes(b"\0")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_samples(tmp_path).skipped == ["labels.csv", "labels.txt"]
    assert [x[0, 0] for x in read(tmp_path, 5, 5)] == [0, 1, 2, 3, 4, 5]
    assert [x[0, 0] for x in read(tmp_path, 5, 5, max_samples=2)] == [0, 3]


def test_a_damaged_image_is_named(tmp_path):
    path = saved(tmp_path, PIXELS)
    for content, cause in [(path.read_bytes()[:90], "truncated"), (b"<html>", "none of PNG")]:
        path.write_bytes(content)
        with pytest.raises(tflower.Error, match=rf"a\.png is not a usable image: .*{cause}"):
            read(tmp_path, 6, 8, 3)


def wav(folder, waveform, rate=16000, width=2, name="a.wav"):
    waveform = np.reshape(waveform, (len(waveform), -1))
    numbers = np.round(waveform * 2 ** (8 * width - 1)).astype("<i4") + 128 * (width == 1)
    with wave.open(stream := io.BytesIO(), "wb") as file:
        file.setparams((waveform.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(numbers.view(np.uint8).reshape(-1, 4)[:, :width].tobytes())
    (folder / name).write_bytes(stream.getvalue())
    return folder / name


def tone(rate, seconds=1):
    return np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate) / 2


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", [(16000,), (None, 16000), (1, 16000, 1), (None,), (16000, 1)])
def test_a_waveform(tmp_path, width, shape):
    [found] = read(wav(tmp_path, tone(16000), width=width), *shape)
    np.testing.assert_allclose(found.ravel(), tone(16000), atol=max(256.0**-width, 1e-7))


def test_sound_is_mixed_resampled_cut_and_padded(tmp_path):
    wav(tmp_path, np.outer(tone(44100, 2.5), [1.5, 0.5]), 44100)
    wav(tmp_path, tone(16000, 0.5), name="b.wav")
    short = np.pad(tone(16000, 0.5), (0, 8000))
    found = read(tmp_path, 16000, sample_rate=16000)
    np.testing.assert_allclose(found, [tone(16000), tone(16000), short], atol=1e-4)


def test_an_input_of_int16_takes_the_stored_numbers(tmp_path):
    [found] = read(wav(tmp_path, [-1, 0, 0.5]), 3, dtype=types.i16)
    assert found.tolist() == [-32768, 0, 16384]


def test_a_rate_in_doubt_is_refused(tmp_path):
    with pytest.raises(tflower.Error, match=r"44100 Hz and 'x' takes 16000 samples"):
        read(wav(tmp_path, tone(44100), 44100, name="b.wav"), 1, 16000)
    wav(tmp_path, tone(16000))
    with pytest.raises(tflower.Error, match=r"b\.wav is at 44100 Hz, and not at 16000"):
        read(tmp_path, 1, 16000)


def test_a_wav_file_of_floats_is_refused(tmp_path):
    path = wav(tmp_path, tone(16000), width=4)
    path.write_bytes(path.read_bytes().replace(b"\x10\0\0\0\1", b"\x10\0\0\0\3", 1))
    with pytest.raises(tflower.Error, match="not plain integers"):
        read(path, 16000)


def table(folder, text):
    (folder / "t.csv").write_bytes(text.encode())
    return folder / "t.csv"


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,3\n4,5,-6",
        "\ufeff1.5,2,3\r\n4,5,-6\r\n\r\n",
        'a, b, c\n\n"1.5", 2, 3,\n,,\n4, 5, -6e0,\n',
        "sep=;\na;b;c\n1,5;2;3\n4;5;-6\n",
        "a\tb\tc\n1.5\t2\t3\n4\t5\t-6\n",
        "# from numpy\n1.5,2,3\n4,5,-6\n",
        ",0,1,2\n0,1.5,2,3\n1,4,5,-6\n",
        "Label,a,b,c\n7,1.5,2,3\n8,4,5,-6\n",
        "a,b,c,y\n1.5,2,3,0\n4,5,-6,1\n",
        "x,y,z\n1.5,2,3\n4,5,-6\n",
        "1.5,2,3,setosa\n4,5,-6,virginica\n",
    ],
)
def test_every_way_to_save_a_table_gives_its_rows(tmp_path, text):
    assert np.array_equal(read(table(tmp_path, text), None, 3), [[[1.5, 2, 3]], [[4, 5, -6]]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3,0\n", "4 columns of values, but 'x' takes 3"),
        ("a,b,label\n1,2,0\n", "2 columns of values, but 'x' takes 3"),
        ("a,b,c\n1,2,3\n4,,6\n", "line 3, column 'b': it is empty"),
        ("1,2,3\n4,NaN,6\n", "line 2, column '2': 'NaN' is not a number"),
        ("#DIV/0!,2,3\n4,5,6\n", "line 1, column '1': '#DIV/0!' is not a number"),
        ("1;2;3\n1,234;5;6\n", "line 2, .* decimals or for thousands"),
        ("1,5;2;3\n1.234;5;6\n", "line 2, .* decimals or for thousands"),
        ("Title\na,b,c\n1,2,3\n", "line 2: it has 3 columns"),
        ("a,b,c\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_table_in_doubt_is_refused(tmp_path, text, cause):
    with pytest.raises(tflower.Error, match=rf"t\.csv.*{cause}"):
        read(table(tmp_path, text), None, 3)


def test_ignored_columns(tmp_path):
    path = table(tmp_path, "a,b,c,d\n1,2,3,4\n")
    assert np.array_equal(read(path, 2, ignore_columns=["b", 4]), [[1, 3]])


def test_rows_are_the_steps_of_a_sequence(tmp_path):
    path = table(tmp_path, "time,a,b\n0,1,2\n1,3,4\n2,5,6\n3,7,8\n4,9,9\n")
    assert np.array_equal(read(path, None, 2, 2), np.arange(1, 9).reshape(2, 1, 2, 2))


def test_several_inputs_take_the_columns_of_their_names(tmp_path):
    inputs = {
        "age": types.TensorType((ANY, 1), types.i64),
        "city": types.TensorType((ANY,), types.string),
    }
    [feed] = read(table(tmp_path, "city,other,age\nOslo,1,30\n"), inputs=inputs)
    assert (feed["age"].tolist(), feed["city"].tolist()) == ([[30]], [b"Oslo"])
