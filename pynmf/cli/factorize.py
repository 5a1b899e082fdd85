"""`pynmf factorize`."""

from __future__ import annotations

import gc
import math
import warnings
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pynmf.cli._messages import describe, printable, say, shows_progress
from pynmf.cli._options import add_run_options, add_video_options, positive, read_clip
from pynmf.cli._output import identities, output_folder

if TYPE_CHECKING:
    import numpy as np

    from pynmf.files import Table
    from pynmf.media import Video

_SIZE = 128
_TEXT_OPTIONS = ("encoding", "separator", "decimal", "skip", "header", "label_columns")
_PART_OPTIONS = ("key", "columns", "drop", "keep")
_MODEL_OPTIONS = ("solver", "smoothness", "beta_loss", "max_iter", "tol", "n_init")


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "factorize",
        help="factorise a table, an array or a video",
        description="Factorise X ~ coefficients @ components, and write both factors as .csv and "
        ".npy, the model as model.pynmf, and a picture as factors.png.",
    )
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="a table, workbook, array, AnnData file or 10x folder; "
        "or a video, TIFF stack or folder of images",
    )
    parser.add_argument(
        "--rank", type=positive, required=True, metavar="K", help="the number of components"
    )
    add_run_options(parser)
    _add_model_options(parser)
    _add_file_options(parser)
    add_video_options(parser, default_region="full", size=_SIZE)
    parser.set_defaults(run=run)


def _add_model_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add(
        "--smoothness",
        type=float,
        metavar="LAMBDA",
        help="fit SFNMF, whose coefficients change slowly from row to row; try 0.03 to 10",
    )
    add(
        "--solver",
        choices=("cd", "mu"),
        help="coordinate descent (default) or multiplicative updates",
    )
    add(
        "--loss",
        dest="beta_loss",
        type=loss,
        metavar="NAME",
        help="frobenius (default), kullback-leibler or kl, itakura-saito or is, or a beta",
    )
    add("--missing", action="store_true", help="leave empty cells and NaN out of the fit")
    add("--max-iter", type=positive, metavar="N", help="the most iterations (default: 200)")
    add(
        "--tol",
        type=float,
        help="how little an iteration may gain (0.0001); 0.01 is quick and rough",
    )
    add("--n-init", type=positive, metavar="N", help="keep the best of N starts (default: 1)")
    add("--seed", type=count, default=0, metavar="N", help="for those starts (default: 0)")


def _add_file_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("tables and arrays, where the file leaves doubt").add_argument
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--label-columns", type=count, metavar="N", help="the first N columns label the rows")
    for name, about in (
        ("--columns", "only these columns are data: names or numbers, as a,b or a:f"),
        ("--drop", "these columns are not data, and label the rows"),
        ("--keep", "these columns are data, though they differ from the others"),
    ):
        add(name, action="append", metavar="NAMES", help=about)
    add("--skip", type=count, metavar="N", help="pass over the first N lines")
    add("--separator", type=_separator, metavar="CHAR", help="a character, 'tab' or 'space'")
    add("--decimal", choices=(".", ","), metavar="CHAR", help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--key", metavar="NAME", help="which array, sheet, layer or type of feature")


def count(text: str) -> int:
    """Parse a whole number that may be 0."""
    return 0 if text == "0" else positive(text)


def loss(text: str) -> str | float:
    """Parse the name of a loss, or its beta."""
    names = {"frobenius": "frobenius", "kl": "kullback-leibler", "is": "itakura-saito"}
    text = names.get(text.lower(), text.lower())
    return text if text in names.values() else float(text)


def _separator(text: str) -> str:
    return {"tab": "\t", r"\t": "\t", "space": " "}.get(text.lower(), text)


def run(arguments: Namespace) -> None:
    with (
        output_folder(arguments.out, identities([arguments.file, arguments.track])) as folder,
        ExitStack() as stack,
    ):
        table, times = _read(arguments)
        stack.enter_context(_no_collections())
        model, coefficients = _fit(arguments, table, times)
        shape = table.values.shape
        summary = (
            f"{shape[0]:,} x {math.prod(shape[1:]):,} at rank {arguments.rank}: "
            f"{_error(table.values, model)}"
        )
        _write(folder, table, model, coefficients)
        _draw(folder, table, model, coefficients, times, f"{arguments.file.name}, {summary}")
        names = sorted(file.name for file in folder.iterdir())
    print(f"{summary} after {model.n_iter_} iterations")
    print(f"wrote {', '.join(names)} in {printable(str(arguments.out))}")


@contextmanager
def _no_collections() -> Iterator[None]:
    """Spare the search for cycles in scikit-learn and matplotlib, as they load."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _given(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _read(arguments: Namespace) -> tuple[Table, np.ndarray | None]:
    """The matrix, and the time of each row if it is a video."""
    from pynmf.files import Table, is_matrix_file, read_matrix

    path, options = arguments.file, _given(arguments, _TEXT_OPTIONS + _PART_OPTIONS)
    if options or is_matrix_file(path):
        cut = arguments.region != "full" or arguments.size != _SIZE or arguments.follow
        if cut or _given(arguments, ("start", "stop", "fps", "series", "channel", "face", "track")):
            raise ValueError(
                "--region, --start, --size and the other options of what to read are for video"
            )
        table = read_matrix(
            path, allow_missing=arguments.missing, n_threads=arguments.threads, **options
        )
        for note in table.notes:
            say(note)
        if names := [repr(name[:40]) for name in table.columns]:
            shown = names if len(names) <= 12 else [*names[:6], "...", *names[-3:]]
            say(f"the data is {len(table.columns):,} columns: {', '.join(shown)}")
        return table, None
    video = _read_video(path, arguments)
    frames, seconds = list(map(str, video.numbers)), [f"{time:.4f}" for time in video.times]
    return Table(video.frames, labels=[("frame", frames), ("time", seconds)]), video.times


def _read_video(path: Path, arguments: Namespace) -> Video:
    from pynmf.files._matrices import FORMATS
    from pynmf.media._listing import IMAGE_SUFFIXES, VIDEO_SUFFIXES
    from pynmf.media._source import UnknownFormatError

    try:
        return read_clip(path, arguments)
    except (UnknownFormatError, ModuleNotFoundError) as error:
        if path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
            raise
        cause = "" if isinstance(error, UnknownFormatError) else f" For those, {error}"
        raise ValueError(
            f"the format of {path} is not known. Give --separator if it is a table in text. "
            f"The formats are {FORMATS}, video, TIFF stacks and folders of images.{cause}"
        ) from error


def _fit(arguments: Namespace, table: Table, times: np.ndarray | None) -> tuple[Any, np.ndarray]:
    import numpy as np
    from sklearn.exceptions import ConvergenceWarning

    from pynmf.factorization import NMF, SFNMF

    smooth = arguments.smoothness is not None
    model = (SFNMF if smooth else NMF)(
        arguments.rank,
        nan_policy="omit" if arguments.missing else "raise",
        random_state=arguments.seed,
        n_threads=arguments.threads,
        verbose=shows_progress(arguments.quiet),
        **_given(arguments, _MODEL_OPTIONS),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        coefficients = model.fit_transform(table.values, **({"times": times} if smooth else {}))
    if not model.converged_ and model.tol > 0:
        say(f"the fit was still improving after {model.n_iter_} iterations; raise --max-iter")
    if unused := np.count_nonzero(~model.components_.any(axis=1)):
        say(f"{unused} of the {arguments.rank} components are unused, and are zero; lower --rank")
    if table.columns and len(set(table.columns)) == len(table.columns):
        model.feature_names_in_ = np.array(table.columns, object)
    return model.set_params(verbose=False, n_threads=None), coefficients


def _error(values: Any, model: Any) -> str:
    """|X - WH| / |X| over the cells that are not missing, or the divergence of another loss."""
    import numpy as np
    from scipy import linalg, sparse

    if model.beta_loss not in ("frobenius", 2):
        return f"divergence {model.reconstruction_err_ * model.reconstruction_err_ / 2:.6g}"
    entries = values.tocsr().data if sparse.issparse(values) else values
    step = max(1, 2**18 * len(entries) // max(1, entries.size))
    blocks = (np.asarray(entries[top : top + step], float) for top in range(0, len(entries), step))
    size = math.hypot(*(linalg.norm(block[~np.isnan(block)]) for block in blocks))
    return f"relative error {model.reconstruction_err_ / size if size else 0:.4g}"


def _write(folder: Path, table: Table, model: Any, coefficients: np.ndarray) -> None:
    import numpy as np

    from pynmf.files import save, write_table

    components, shape = model.components_, table.values.shape[1:]
    names = [f"component_{k + 1}" for k in range(len(components))]
    columns = table.columns or [f"column_{j + 1}" for j in range(components.shape[1])]
    write_table(replace(table, values=coefficients, columns=names), folder / "coefficients.csv")
    write_table(
        replace(table, values=components, columns=columns, labels=[("component", names)]),
        folder / "components.csv",
    )
    np.save(folder / "coefficients.npy", coefficients)
    np.save(folder / "components.npy", components.reshape(-1, *shape))
    save(model, folder / "model.pynmf")


def _draw(
    folder: Path, table: Table, model: Any, coefficients: np.ndarray, times: Any, title: str
) -> None:
    from pynmf.plots.factors import plot_factors

    components = model.components_.reshape(-1, *table.values.shape[1:])
    rows = table.labels[0][1] if table.labels and times is None else ()
    try:
        figure = plot_factors(
            coefficients, components, rows=rows, columns=table.columns, times=times, title=title
        )
    except ModuleNotFoundError as error:
        return say(f"no picture: {describe(error)}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|.* does not support .* natively")
        figure.savefig(folder / "factors.png")
