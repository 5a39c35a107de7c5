#!/usr/bin/env python3
"""Converts a published benchmark to runs, and scores predictions of its test runs with its authors' metric.

`convert` writes DIRECTORY/train/ and DIRECTORY/test/. The test runs contain no target values.
`score` reads the output directory of gnnengine-predict.
"""

import argparse
import pickle
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import meshio
import numpy as np
import scipy.io
from numpy.typing import NDArray

Fields = dict[str, NDArray[Any]]


@dataclass
class Run:
    name: str
    split: str
    run_values: dict[str, float]
    frames: list[Fields]  # The last frame is the target.


@dataclass
class Benchmark:
    points: NDArray[Any]
    cells: list[tuple[str, NDArray[Any]]]
    static_fields: Fields
    runs: list[Run]
    metric_name: str
    # The arguments are the errors and the targets, indexed [run, point, channel].
    compute_metric: Callable[[NDArray[Any], NDArray[Any]], float]


class ArrayUnpickler(pickle.Unpickler):
    """Loads only NumPy arrays, because other classes can execute code."""

    def find_class(self, module: str, name: str) -> type:
        if not re.fullmatch(
            r"numpy:(dtype|ndarray)|numpy\._?core\.multiarray:(scalar|_reconstruct)", f"{module}:{name}"
        ):
            raise ValueError(f"the pickle refers to {module}.{name}; expected only NumPy arrays")
        return super().find_class(module, name)


def read_pickled_array(path: Path) -> NDArray[Any]:
    with path.open("rb") as file:
        return np.array(ArrayUnpickler(file).load())


def read_pipe_turbulence(path: Path) -> Benchmark:
    with path.open("rb") as file:
        arrays = scipy.io.loadmat(file)
    points = arrays["nodes"]
    is_inlet = np.isclose(points[:, 0], points[:, 0].min())
    train_count = len(arrays["Input"]) * 3 // 4
    runs = [
        Run(
            f"pair{index:03}",
            "train" if index < train_count else "test",
            {"inlet_speed": round(float(pair[0][is_inlet].mean()), 3)},
            [{"speed": values[:, None]} for values in pair],
        )
        for index, pair in enumerate(zip(arrays["Input"], arrays["Output"], strict=True))
    ]

    def compute_relative_l2(errors: NDArray[Any], targets: NDArray[Any]) -> float:
        return np.mean(np.linalg.norm(errors, axis=(1, 2)) / np.linalg.norm(targets, axis=(1, 2)))

    return Benchmark(points, [("triangle", arrays["elements"] - 1)], {}, runs, "relative_l2", compute_relative_l2)


def read_naca0012(directory: Path) -> Benchmark:
    maxima, minima = read_pickled_array(directory / "train_max_min.pkl")
    mesh = meshio.su2.read(directory / "mesh_fine.su2")
    # meshio numbers the boundaries from 1, in the file's order: the wall, then the far field.
    line_tags = mesh.cell_data_dict["su2:tag"]["line"]
    marker = np.zeros(len(mesh.points), np.int32)
    marker[mesh.cells_dict["line"]] = np.where(line_tags == 1, 1, 5)[:, None]
    runs = []
    for split in ("train", "test"):
        for path in sorted((directory / f"outputs_{split}").iterdir()):
            if not (match := re.fullmatch(r".*_aoa_(.+)_mach_(.+)\.pkl", path.name)):
                raise ValueError(f"{path.name} does not end with _aoa_ANGLE_mach_NUMBER.pkl")
            aoa, mach = map(float, match.groups())
            values = read_pickled_array(path).T
            fields = {"velocity": values[:, :2], "pressure": values[:, 2:]}
            runs.append(Run(f"aoa{aoa:+03.0f}_mach{mach:.2f}", split, {"aoa": aoa, "mach": mach}, [fields]))

    def compute_rmse(errors: NDArray[Any], _targets: NDArray[Any]) -> float:
        """Each channel's training range is mapped to [-1, 1]."""
        return np.sqrt(np.mean(np.square(2 * errors / (maxima - minima))))

    cells = [(cell_type, corners) for cell_type, corners in mesh.cells_dict.items() if cell_type != "line"]
    return Benchmark(mesh.points, cells, {"marker": marker}, runs, "rmse", compute_rmse)


READER_BY_NAME = {"pipe-turbulence": read_pipe_turbulence, "naca0012": read_naca0012}


def pad_to_3d(values: NDArray[Any]) -> NDArray[Any]:
    return np.pad(values, [(0, 0), (0, 1)]) if values.shape[1] == 2 else values


def write_runs(benchmark: Benchmark, directory: Path) -> None:
    directory.mkdir(parents=True)
    for run in benchmark.runs:
        run_directory = directory / run.split / run.name
        run_directory.mkdir(parents=True)
        (run_directory / "design.toml").write_text(
            "".join(f"{key} = {value}\n" for key, value in run.run_values.items())
        )
        frames = run.frames if run.split == "train" else run.frames[:-1] or [{}]
        for index, fields in enumerate(frames):
            point_data = {name: pad_to_3d(values.astype(np.float32)) for name, values in fields.items()}
            mesh = meshio.Mesh(pad_to_3d(benchmark.points), benchmark.cells, point_data | benchmark.static_fields)
            mesh.write(run_directory / f"flow_{index}.vtu")


def score_predictions(benchmark: Benchmark, directory: Path) -> float:
    predictions, targets = [], []
    for run in benchmark.runs:
        if run.split != "test":
            continue
        # gnnengine-predict numbers its frames from 0, and keeps the order of the points.
        path = directory / run.name / f"predicted-{len(run.frames) - 1:04}.vtu"
        point_data = meshio.vtu.read(str(path)).point_data
        target = run.frames[-1]
        targets.append(np.hstack(list(target.values())))
        predictions.append(
            np.hstack(
                [point_data[name].reshape(len(values), -1)[:, : values.shape[1]] for name, values in target.items()]
            )
        )
    return benchmark.compute_metric(np.array(predictions, np.float64) - targets, np.array(targets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["convert", "score"])
    parser.add_argument("name", choices=READER_BY_NAME)
    parser.add_argument("source", type=Path, help="Turbulence.mat, or the directory NACA0012_interpolate")
    parser.add_argument("directory", type=Path)
    args = parser.parse_args()
    try:
        benchmark = READER_BY_NAME[args.name](args.source)
        if args.command == "convert":
            write_runs(benchmark, args.directory)
        else:
            print(f"{benchmark.metric_name} {score_predictions(benchmark, args.directory):.4g}")
    except OSError as error:
        sys.exit(str(error))
    except KeyError as error:
        sys.exit(f"{args.source} or {args.directory}: the array {error} is missing")
    except (ValueError, EOFError, pickle.UnpicklingError, meshio.ReadError, scipy.io.matlab.MatReadError) as error:
        sys.exit(f"{args.source} or {args.directory}: {error}")


if __name__ == "__main__":
    main()
