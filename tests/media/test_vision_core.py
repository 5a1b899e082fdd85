"""The raw bindings: right answers or clear errors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pynmf._core import vision

DTYPES = st.sampled_from([np.uint8, np.uint16, np.float32, np.float64])
SIDES = st.sampled_from([1, 2, 3, 7, 16, 17, 33, 64, 70])
LAYOUTS = st.sampled_from(
    [
        lambda a: a,
        np.asfortranarray,
        lambda a: np.flip(np.flip(a).copy()),
        lambda a: np.rot90(np.rot90(a).copy(), -1),
        lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
    ]
)
ANY_NUMBER = st.one_of(st.floats(), st.floats(-5, 80), st.floats(0, 1))
ANY_BOX = st.tuples(ANY_NUMBER, ANY_NUMBER, ANY_NUMBER, ANY_NUMBER)


def image_of(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(dtype)


def area_means(image, height, width):
    """Repeat every pixel until both sizes divide the image, and average the blocks."""
    for count in (height, width):
        image = np.repeat(image, count, axis=0).reshape(count, len(image), -1).mean(axis=1).T
    return image


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(33, 65), (11, 13), (1, 1), (17, 64), (40, 100)])
def test_resize_on_each_instruction_set(isa, dtype, shape):
    image, result = image_of((33, 65), dtype), np.empty(shape, dtype)
    vision.resize(image, result, 1.5, -20)
    expected = 1.5 * area_means(image, *shape) - 20
    if result.dtype.kind == "u":
        np.testing.assert_allclose(result, expected.clip(0, np.iinfo(dtype).max), atol=0.501)
    else:
        np.testing.assert_allclose(result, expected, atol=1e-3)


@given(st.tuples(SIDES, SIDES), st.tuples(SIDES, SIDES), DTYPES, LAYOUTS, LAYOUTS)
def test_resize_of_any_layout(shape, new_shape, dtype, layout, new_layout):
    image, result = layout(image_of(shape, dtype)), new_layout(np.zeros(new_shape, dtype))
    vision.resize(image, result)
    np.testing.assert_allclose(result, area_means(image, *new_shape), atol=0.501)


@pytest.mark.parametrize("value", [np.float32(3.4e38), np.float32(1e-44), 1.79e308, 1e-300])
def test_resize_of_extreme_values(value):
    result = np.empty((2, 2), type(value))
    vision.resize(np.full((7, 5), value), result)
    np.testing.assert_allclose(result, value, rtol=1e-6)


@given(
    st.tuples(SIDES, SIDES),
    DTYPES,
    LAYOUTS,
    ANY_BOX,
    st.none() | ANY_BOX,
    ANY_BOX,
    st.floats(0.125, 8),
)
def test_the_tracker_survives_any_box(shape, dtype, layout, face, hint, part, aspect):
    face, hint = ((*box[:3], np.arctan(box[3]), aspect) if box else None for box in (face, hint))
    image, result = layout(image_of(shape, dtype)), np.zeros((5, 9), dtype)
    tracker = vision.Tracker(image, (15, 15, 30, 0, aspect))
    for call in (
        lambda: vision.Tracker(image, face).follow(image[::-1]),
        lambda: tracker.follow(image_of((50, 9), np.uint8), hint),
        lambda: vision.crop(image, face, part, result),
    ):
        try:
            call()
        except ValueError as error:
            if "not finite" not in str(error) and "tilt" not in str(error):
                raise
    assert ((result >= 0) & (result < 400)).all()


def test_a_crop_of_a_still_face_is_a_slice(isa):
    image, result = image_of((60, 60), np.uint8), np.empty((20, 10), np.uint8)
    vision.crop(image, (28, 24, 40, 0, 1), (0.25, 0.5, 0.25, 0.5), result)
    np.testing.assert_array_equal(result, image[24:44, 18:28])


def test_an_enlarged_crop_is_exact_on_a_quadratic(isa):
    def surface(y, x):
        return (y - 20) ** 2 + 0.5 * x * y - 3 * x

    image, result = surface(*np.mgrid[:60, :60]), np.empty((23, 71))
    vision.crop(image, (28.3, 24.6, 40, 0, 1), (0.25, 0.5, 0.5, 0.25), result)
    y, x = np.mgrid[:23, :71] + 0.5
    np.testing.assert_allclose(result, surface(24.1 + y * 10 / 23, 17.8 + x * 20 / 71), atol=0.01)


@given(st.tuples(SIDES, SIDES), DTYPES, LAYOUTS, st.floats(24, 100), st.floats(1))
def test_a_cascade_that_accepts_everything_stays_inside(shape, dtype, layout, smallest, largest):
    cascade = vision.Cascade([(0, [((0, 0, 8, 8), [0] * 8, (1, 1))])])
    boxes = np.reshape(cascade.detect(layout(image_of(shape, dtype)), smallest, largest), (-1, 4))
    assert (len(boxes) > 0) == (smallest <= min(*shape, largest))
    assert (boxes[:, :2] + boxes[:, 2:] <= np.array(shape[::-1]) + 1e-9).all()


IMAGE, CLIP = np.ones((4, 4)), np.ones((2, 4, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vision.resize(IMAGE[:0], IMAGE), "from 1 to 65536 pixels"),
        (lambda: vision.resize(IMAGE, np.ones((2, 2), "f4")), "result must have dtype float64"),
        (lambda: vision.resize(IMAGE.astype(int), IMAGE), "image must have dtype"),
        (lambda: vision.resize(IMAGE * np.inf, IMAGE), "NaN or infinity"),
        (lambda: vision.resize(IMAGE, IMAGE, np.nan), "gain"),
        (lambda: vision.resize(IMAGE, np.broadcast_to(1.0, (2, 2))), "not writeable"),
        (lambda: vision.stabilize(CLIP, CLIP[:1]), "shape of frames"),
        (lambda: vision.stabilize(CLIP[:0], CLIP[:0]), "hold a frame"),
        (lambda: vision.stabilize(CLIP * np.nan, CLIP), "NaN or infinity"),
        (lambda: vision.segment(IMAGE, 0.2), "one column"),
        (lambda: vision.segment(IMAGE[0], np.nan), "prominence"),
        (lambda: vision.Cascade([]).detect(IMAGE, 24, 24), "no stages"),
        (
            lambda: vision.Cascade([(0, [((1, 0, 8, 8), [0] * 8, (1, 1))])]).detect(IMAGE, 24, 24),
            "outside its window",
        ),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 67])
def test_luma_weighs_the_channels_in_any_layout(dtype, width, isa):
    top = 65535 if dtype == np.uint16 else 255
    rgba = np.random.default_rng(0).integers(0, top + 1, (5, width, 4)).astype(dtype)
    rgba[0] = top
    for colours in (rgba, rgba[..., :3].copy(), rgba[..., 2::-1], np.asfortranarray(rgba)):
        grey, expected = vision.luma(colours), colours[..., :3] @ [0.299, 0.587, 0.114]
        assert grey.dtype == dtype
        np.testing.assert_allclose(grey, expected, atol=0.51 if grey.dtype.kind == "u" else 1e-4)
    for bad in (rgba[..., :2], rgba[0], rgba[:0]):
        with pytest.raises(ValueError, match="must"):
            vision.luma(bad)
