import io

import numpy as np
import pytest
import recognition_reference as reference
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage.data import astronaut

from pynmf import NMF, MaxMarginNMF, SemiNMF, SpatialNMF
from pynmf.media import NoFaceError
from pynmf.plots.recognition import plot_basis, plot_repair
from pynmf.recognition import load_image_folder, load_images

IMAGES, LABELS = reference.people()


def write(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def test_people_and_images_come_in_natural_order(tmp_path):
    names = [
        "s2/2.pgm",
        "s2/10.PNG",
        "s2/trip/1.bmp",
        "s10/a.gif",
        "s10/b.tif",
        "Zoë O. Müller/1.png",
    ]
    for name, image in zip(names, IMAGES, strict=False):
        write(tmp_path / name, image)
    for clutter in (
        "README",
        "s2/notes.txt",
        "s2/._2.pgm",
        "__MACOSX/s2/x.png",
        ".git/a.png",
        "new/Thumbs.db",
    ):
        (tmp_path / clutter).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / clutter).write_text("not an image")
    (tmp_path / "s2/loop").symlink_to(tmp_path)
    images, labels = load_image_folder(str(tmp_path))
    assert_array_equal(images, IMAGES[:6], strict=True)
    assert labels.tolist() == [name.split("/")[0] for name in names]


def test_colour_depth_rotation_and_size_do_not_matter(tmp_path):
    image, turned = IMAGES[0], Image.Exif()
    turned[0x0112] = 6
    write(tmp_path / "a/1.png", image)
    write(tmp_path / "a/2.png", image.astype(np.uint16) * 257)
    write(tmp_path / "a/3.png", np.dstack([image] * 3))
    write(tmp_path / "a/4.png", np.rot90(image), exif=turned)
    write(tmp_path / "a/5.png", image.repeat(3, 0).repeat(2, 1))
    images, _ = load_image_folder(tmp_path, size=image.shape)
    assert images.dtype == np.float32
    assert_allclose(images, [image / 255] * 5, atol=1e-6)
    with pytest.raises(ValueError, match=r"5.png is 20 x 36, but .*1.png is 10 x 12; pass size"):
        load_image_folder(tmp_path)


def test_new_photographs_are_read_as_the_training_ones(tmp_path):
    files = [tmp_path / f"{label}/{i}.png" for i, label in enumerate(LABELS)]
    for file, image in zip(files, IMAGES, strict=True):
        write(file, image.repeat(2, 0).repeat(2, 1))
    model = MaxMarginNMF(5).fit(*load_image_folder(tmp_path, size=IMAGES.shape[1:]))
    assert_array_equal(load_images(iter(files), size=IMAGES.shape[1:]), IMAGES)
    write(deep := tmp_path / "deep.png", IMAGES[-1].astype(np.uint16) * 257)
    for file in (str(files[-1]), deep):
        assert model.predict(load_images(file, size=IMAGES.shape[1:])).tolist() == [str(LABELS[-1])]
    with pytest.raises(ValueError, match="paths is empty"):
        load_images([])
    with pytest.raises(FileNotFoundError, match=r"absent\.png"):
        load_images(tmp_path / "absent.png")
    with pytest.raises(ValueError, match="load_images reads single files"):
        load_image_folder(files[0])


def test_faces_are_cut_from_photographs(tmp_path):
    write(tmp_path / "a/1.jpg", astronaut())
    write(tmp_path / "a/2.jpg", astronaut()[30:300, 100:])
    images, _ = load_image_folder(tmp_path, crop_faces=True)
    assert images.shape == (2, 32, 32)
    assert np.corrcoef(images.reshape(2, -1))[0, 1] > 0.85
    write(tmp_path / "a/3.png", np.zeros((80, 80), np.uint8))
    with pytest.warns(UserWarning, match=r"no face.*3\.png"):
        rest, labels = load_image_folder(tmp_path, crop_faces=True)
    assert np.array_equal(rest, images)
    assert len(labels) == 2
    with pytest.raises(NoFaceError, match=r"3\.png"):
        load_images(tmp_path / "a/3.png", crop_faces=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_large_photographs_are_scaled_as_if_decoded_whole(tmp_path, threads):
    photograph = astronaut().repeat(2, 0).repeat(2, 1)[:1000, :900]
    for i in range(8):
        write(tmp_path / f"a/{i}.jpg", np.roll(photograph, 100 * i, axis=0))
    whole = load_image_folder(tmp_path, n_threads=1)[0]
    expected = [Image.fromarray(image).resize((20, 24), Image.BOX) for image in whole]
    images = load_image_folder(tmp_path, size=(24, 20), n_threads=threads)[0]
    assert abs(images - np.array(expected, int)).mean() < 2


def test_folder_errors_name_the_cause(tmp_path):
    with pytest.raises(FileNotFoundError):
        load_image_folder(tmp_path / "absent")
    write(tmp_path / "1.png", IMAGES[0])
    with pytest.raises(ValueError, match="no subfolder with images"):
        load_image_folder(tmp_path)
    write(tmp_path / "a/1.png", IMAGES[0])
    for size in (0, (3, 4, 5), 2.5, "big"):
        with pytest.raises(ValueError, match="size must be"):
            load_image_folder(tmp_path, size=size)
    with pytest.raises(ValueError, match="above the limit of 8 GiB"):
        load_image_folder(tmp_path, size=10**6)
    (tmp_path / "a/2.png").write_text("not an image")
    with pytest.raises(ValueError, match=r"2\.png is not an image"):
        load_image_folder(tmp_path)
    (tmp_path / "b").mkdir()
    (tmp_path / "b/1.heic").touch()
    with pytest.raises(ValueError, match=r"holds 1\.heic but no images"):
        load_image_folder(tmp_path)


@pytest.mark.parametrize("model", [SpatialNMF(7), SemiNMF(3), NMF(1)], ids=repr)
def test_basis_plot_shows_each_image(model):
    figure = plot_basis(model.fit(IMAGES))
    sheet = figure.axes[0].images[0].get_array()
    first = model.components_[0].reshape(12, 10)
    assert_allclose(sheet[:12, :10], first / abs(first).max(), rtol=1e-6)
    assert sheet.count() == model.components_.size
    figure.savefig(io.BytesIO())


def test_basis_plot_needs_a_fit_and_a_shape():
    with pytest.raises(ValueError, match="call its fit"):
        plot_basis(SemiNMF(2))
    model = SemiNMF(2).fit(IMAGES.reshape(len(IMAGES), -1))
    with pytest.raises(ValueError, match="of 120 pixels"):
        plot_basis(model)
    assert plot_basis(model, (12, 10)).axes[0].get_title() == "2 basis images of SemiNMF"


def test_repair_plot_shows_the_repair_and_keeps_names_as_text():
    model = MaxMarginNMF(6).fit(IMAGES, [rf"$\bad{label}$" for label in LABELS])
    hidden = IMAGES[:2].copy()
    hidden[:, :4, :4] = 0
    figure = plot_repair(model, hidden)
    assert_array_equal(figure.axes[3].images[0].get_array(), model.repair_images(hidden)[1])
    assert figure.axes[1].get_title() == r"\$\bad1\$"
    figure.savefig(io.BytesIO())
    with pytest.raises(ValueError, match="at most 16"):
        plot_repair(model, IMAGES)
    with pytest.raises(ValueError, match="without repair"):
        plot_repair(MaxMarginNMF(2, repair=False).fit(IMAGES, LABELS), hidden)
