"""Reading video and finding its phases: accuracy, each stage beside a peer, and growth."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import av
import numpy as np
import skimage
import tifffile
from scipy import ndimage
from sklearn.decomposition import NMF

from bench._common import DATA, cases, table, timed
from pynmf import detect_phases, read_video
from pynmf.media import find_face
from pynmf.phases import demo_clip, envelope_of, segment, stabilize
from pynmf.plots.phases import COLOURS, plot_phases

VIDEOS = DATA / "expressions/video"
Row = list[object]
# A child's rusage starts from its parent's peak memory; Linux's own count does not.
MEASURED_COMMAND = (
    "import pynmf.cli; assert not pynmf.cli.main(); print(open('/proc/self/status').read())"
)


def by_pca(frames: np.ndarray) -> np.ndarray:
    X = frames.reshape(len(frames), -1).astype(np.float32)
    X -= X.mean(axis=0)
    scores = np.linalg.eigh(X @ X.T)[1][:, -1:]
    return segment(envelope_of(scores, scores.T @ X).envelope)


def accuracy() -> Iterator[Row]:
    scorers = cases().phase_scores.__globals__
    scorers["staged_clip"] = cache(scorers["staged_clip"])  # Drawing takes longer than detecting.

    def ours(**options: object) -> Callable[[np.ndarray], np.ndarray]:
        return lambda frames: detect_phases(frames, **options).labels

    for name, label, seed in [
        ("`detect_phases`", ours(), 0),
        ("the same, other seeds", ours(), 1000),
        ("`stabilize=False`", ours(stabilize=False), 0),
        ("`smoothness=0.3`", ours(smoothness=0.3), 0),
        ('`rule="smoothest"` (the paper\'s)', ours(rule="smoothest"), 0),
        ("first principal component", by_pca, 0),
        ("the same, stabilised", lambda frames: by_pca(stabilize(frames)), 0),
    ]:
        yield [name, *(f"{score:.3f}" for score in cases().phase_scores(label, seed).values())]


def race(name: str, ours: Callable, peer_name: str, peer: Callable, agree: Callable) -> Row:
    (our_time, our_answer), (peer_time, peer_answer) = timed(ours, 0.5), timed(peer, 0.5)
    assert agree(our_answer, peer_answer), name
    return [name, our_time * 1e3, peer_name, peer_time * 1e3, f"{peer_time / our_time:.1f}x"]


def with_pyav(path: Path, shape: tuple[int, ...], start: float = 0) -> np.ndarray:
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        if start:
            container.seek(int(start / stream.time_base), stream=stream)
        scale = av.video.reformatter.VideoReformatter().reformat
        return np.array(
            [
                scale(
                    frame, shape[1], shape[0], "gray", interpolation="AREA", threads=1
                ).to_ndarray()
                for frame in container.decode(stream)
                if frame.time >= start
            ]
        )


def decoding() -> Iterator[Row]:
    def alike(video: object, frames: np.ndarray) -> bool:
        return len(video.frames) == len(frames) and video.visible.all()

    def same(video: object, frames: np.ndarray) -> bool:
        return abs(video.frames - frames.astype(int)).mean() < 3

    for name, path, shape, start in [
        ("176 x 144 H.264, unscaled", DATA / "formats/skvideo_carphone.mp4", (144, 176), 0),
        ("720 x 1280 H.264 to 72 x 128", VIDEOS / "lp_d13.mp4", (128, 72), 0),
        ("the same, from 10 s on", VIDEOS / "lp_d13.mp4", (128, 72), 10),
        ("the same, from 8 s on", VIDEOS / "lp_d13.mp4", (128, 72), 8),
        ("1280 x 720 VP9 to 128 x 72", DATA / "formats/moviepy_no_duration.webm", (72, 128), 0),
        ("200 x 150 GIF", DATA / "formats/imageio_newtonscradle.gif", (150, 200), 0),
    ]:
        ours = partial(read_video, path, size=shape, start=start, n_threads=1)
        yield race(name, ours, "PyAV", partial(with_pyav, path, shape, start), same)
    path = VIDEOS / "lp_d13.mp4"
    ours = partial(read_video, path, region="face", size=96, n_threads=1)
    peer = partial(with_pyav, path, (128, 72))
    yield race("720 x 1280, following the face", ours, "PyAV, fixed frame", peer, alike)
    stack = np.tile(demo_clip().frames, (3, 2, 2)) * np.uint16(200)
    with tempfile.TemporaryDirectory() as folder:
        for name, pages, compression in [
            ("16 bits, plain", stack, None),
            ("16 bits, zlib", stack, "zlib"),
            ("float32, plain", stack.astype(np.float32), None),
        ]:
            tifffile.imwrite(path := Path(folder, "stack.tif"), pages, compression=compression)
            ours = partial(read_video, path, n_threads=1)
            peer = partial(tifffile.imread, path, maxworkers=1)
            yield race(f"192 x 192 TIFF, {name}", ours, "tifffile", peer, same)


def face_finding() -> Iterator[Row]:
    cascade = skimage.feature.Cascade(skimage.data.lbp_frontal_face_cascade_filename())

    def with_skimage(image: np.ndarray) -> list[dict[str, int]]:
        """The same sizes of face, on the smallest image that shows them."""
        scale = 288 / min(image.shape)
        small = skimage.transform.rescale(image, scale, anti_aliasing=False)
        found = cascade.detect_multi_scale(small, 1.12, 1, (24, 24), (288, 288))
        return [{key: value / scale for key, value in face.items()} for face in found]

    def agree(box: object, found: list[dict[str, int]]) -> bool:
        return any(np.hypot(box.x - face["c"], box.y - face["r"]) < box.width / 5 for face in found)

    for name in ("pyfeat_single_face", "lp_d13"):
        image = read_video(VIDEOS / f"{name}.mp4", stop=0.01).frames[0]
        ours, peer = partial(find_face, image, n_threads=1), partial(with_skimage, image)
        yield race(
            f"face in {image.shape[1]} x {image.shape[0]}", ours, "scikit-image", peer, agree
        )


def stabilize_with_scipy(frames: np.ndarray) -> np.ndarray:
    """Three robust steps on shift and gain, at one scale, with linear interpolation."""
    reference = np.median(frames[:: -(-len(frames) // 31)], axis=0).astype(np.float32)
    basis = np.array([reference, *np.gradient(reference)]).reshape(3, -1)
    steady = np.empty(frames.shape, np.float32)
    for frame, result in zip(frames, steady, strict=True):
        motion, gain = np.zeros(2), 1.0
        result[:] = frame
        for _ in range(3):
            residual = (result - gain * reference).ravel()
            weighted = basis / (1 + (residual / (4 * abs(residual).mean())) ** 2) ** 2
            step = np.linalg.solve(weighted @ basis.T, weighted @ residual)
            gain += step[0]
            motion += step[1:] / gain
            ndimage.shift(frame, motion, result, order=1, mode="nearest")
        result /= gain
    return steady


def turns_with_numpy(envelope: np.ndarray) -> int:
    """The number of peaks, by the same dynamic programme over 32 levels, without the boundaries."""
    errors = (envelope[:, None] - np.linspace(0, 1, 32)) ** 2
    price = 0.25**2
    cost, history = np.zeros((2, 32)), []  # Rising, and falling with its levels reversed.
    for error in np.stack([errors, errors[:, ::-1]], axis=1):
        history.append(cost)
        cost = np.minimum.accumulate(np.minimum(cost, cost[::-1, ::-1] + price), axis=1) + error
    falling, level = np.unravel_index(cost.argmin(), cost.shape)
    peaks = 0
    for cost in reversed(history):
        stay, turn = cost[falling, : level + 1], cost[1 - falling, ::-1][: level + 1] + price
        if turn.min() < stay.min():
            peaks, falling, level = peaks + falling, 1 - falling, 31 - turn.argmin()
        else:
            level = stay.argmin()
    return peaks


def with_sklearn(frames: np.ndarray) -> np.ndarray:
    X = stabilize_with_scipy(frames).reshape(len(frames), -1)
    model = NMF(10, init="nndsvd", max_iter=30, tol=0)  # As many iterations as ours may take.
    return segment(envelope_of(model.fit_transform(X), model.components_).envelope)


def png(figure: object) -> bytes:
    figure.savefig(file := io.BytesIO())
    return file.getvalue()


def plot_plainly(result: object, frames: np.ndarray) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure((10, 5.6), layout="constrained")
    axes = figure.subplot_mosaic("abcdef;gggggg")
    for name, image in zip("abcdef", [*frames[:5], result.part], strict=True):
        axes[name].imshow(image, cmap="gray")
        axes[name].set(title="frame", xticks=[], yticks=[])
    axes["g"].plot(result.envelope)
    for phase, start, stop in result.segments:
        axes["g"].axvspan(start, stop, color=COLOURS[phase], alpha=0.35)
    axes["g"].legend(["envelope", *COLOURS])
    return png(figure)


def analysis() -> Iterator[Row]:
    clip = demo_clip()
    frames = clip.frames

    def as_steady(ours: np.ndarray, theirs: np.ndarray) -> bool:
        return ours.std(axis=0).mean() < 1.3 * theirs.std(axis=0).mean()

    for name, given in [
        ("10 x 24 x 24", frames[:10, ::4, ::4].copy()),
        ("120 x 96 x 96", frames),
        ("the same, float64", frames.astype(float)),
        ("the same, Fortran order", np.asfortranarray(frames)),
        ("30 x 480 x 480", ndimage.zoom(frames[:30], (1, 5, 5), order=1)),
    ]:
        ours, peer = partial(stabilize, given, n_threads=1), partial(stabilize_with_scipy, given)
        yield race(f"`stabilize`, {name}", ours, "SciPy", peer, as_steady)

    def same_peaks(labels: np.ndarray, peaks: int) -> bool:
        return np.sum((labels[1:] == 2) & (labels[:-1] != 2)) == peaks

    for repeats in (1, 900):
        envelope = np.tile(clip.envelope, repeats)
        ours, peer = partial(segment, envelope), partial(turns_with_numpy, envelope)
        yield race(f"`segment`, {len(envelope):,} frames", ours, "NumPy", peer, same_peaks)

    ours, peer = partial(detect_phases, frames, n_threads=1), partial(with_sklearn, frames)
    yield race(
        "`detect_phases`, 120 x 96 x 96",
        ours,
        "SciPy and scikit-learn",
        peer,
        lambda result, labels: (result.labels == labels).mean() > 0.95,
    )
    png(plot_phases(ours(), frames))  # Loads matplotlib and its fonts.
    for repeats in (1, 10):
        small = np.tile(frames[:, ::2, ::2], (repeats, 1, 1))
        result = detect_phases(small)
        yield race(
            f"`plot_phases`, {len(small):,} frames",
            lambda result=result, small=small: png(plot_phases(result, small)),
            "plain matplotlib",
            partial(plot_plainly, result, small),
            lambda ours, theirs: ours[:4] == theirs[:4] == b"\x89PNG",
        )


def repeated(source: Path, target: Path, repeats: int) -> None:
    """Write a clip many times over, without encoding it again."""
    with av.open(str(source)) as clip, av.open(str(target), "w") as long:
        stream = clip.streams.video[0]
        copy = long.add_stream_from_template(stream)
        packets = [packet for packet in clip.demux(stream) if packet.size]
        for repeat in range(repeats):
            for original in packets:
                packet, delay = av.Packet(bytes(original)), repeat * stream.duration
                packet.pts, packet.dts = original.pts + delay, original.dts + delay
                packet.is_keyframe, packet.time_base = original.is_keyframe, stream.time_base
                packet.stream = copy
                long.mux(packet)


def growth(minutes: list[float]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for length in minutes:
            repeats = max(1, round(length * 60 * 30 / 250))
            repeated(VIDEOS / "lp_d19.mp4", path := Path(folder, "long.mp4"), repeats)
            command = [sys.executable, "-c", MEASURED_COMMAND, "phases", path, "--out", folder]
            seconds, printed = timed(partial(subprocess.check_output, command, text=True), 0)
            # The clip has seven apexes, one of them faint.
            assert 6 * repeats <= printed.count("apex") <= 7 * repeats
            peak = int(printed.split("VmHWM:")[1].split()[0]) >> 10
            frames = 250 * repeats
            yield [f"{frames / 1800:.1f}", seconds, round(frames / seconds), peak]


def main() -> None:
    race_header = ["case", "pynmf (ms)", "peer", "peer (ms)", "ratio"]
    sections = {
        "growth": lambda: table(
            "`pynmf phases` on 480 x 480 H.264 at 30 frames a second, all threads",
            ["minutes of video", "seconds", "frames a second", "peak memory (MiB)"],
            growth([0, 6, 60]),
        ),
        "accuracy": lambda: table(
            "Share of frames given the right phase",
            ["method", "studio", "office", "handheld", "real"],
            accuracy(),
        ),
        "decoding": lambda: table("`read_video`, one thread", race_header, decoding()),
        "face": lambda: table("`find_face`, one thread", race_header, face_finding()),
        "analysis": lambda: table("From frames to phases, one thread", race_header, analysis()),
    }
    for name in sys.argv[1:] or sections:
        sections[name]()


if __name__ == "__main__":
    main()
