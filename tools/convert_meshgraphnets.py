#!/usr/bin/env python3
"""Converts a split of one of DeepMind's MeshGraphNets flow data sets to a gnnengine data set.

As in DeepMind's code, the first frame of each trajectory is dropped.

Example: tools/convert_meshgraphnets.py cylinder_flow/train.tfrecord --out train.h5
"""

import argparse
import itertools
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from tfrecord.reader import tfrecord_loader

# Normal, airfoil, inflow, outflow and wall nodes.
MARKER_BY_NODE_TYPE = {0: 0, 2: 1, 4: 2, 5: 3, 6: 1}
MESH_FEATURES = ("cells", "mesh_pos", "node_type")
# The pressure has no stored role, so that the training config decides whether it is predicted.
ROLE_BY_FEATURE = {"velocity": "velocity", "pressure": "none", "marker": "marker"}
DROPPED_FRAME_COUNT = 1


def decode_record(record: dict[str, Any], features: dict[str, Any]) -> dict[str, NDArray[Any]]:
    arrays = {}
    for name, feature in features.items():
        if feature["type"] not in ("static", "dynamic") or name == "world_pos":
            raise ValueError(f"feature {name} implies a moving or changing mesh; only static meshes are supported")
        arrays[name] = np.frombuffer(record[name], feature["dtype"]).reshape(feature["shape"])
        if name in MESH_FEATURES and (arrays[name] != arrays[name][0]).any():
            raise ValueError(f"feature {name} changes in time; only static meshes are supported")
    return arrays


def write_run(run: h5py.Group, arrays: dict[str, NDArray[Any]], metadata: dict[str, Any]) -> None:
    mesh = run.create_group("frames/0/mesh")
    mesh.attrs["nodes"] = "points"
    mesh["points"] = arrays["mesh_pos"][0]
    mesh["corners"] = arrays["cells"][0]
    node_types = arrays["node_type"][0, :, 0].tolist()
    if unknown_types := set(node_types) - set(MARKER_BY_NODE_TYPE):
        raise ValueError(
            f"node type {min(unknown_types)} is not a flow node type; expected one of {list(MARKER_BY_NODE_TYPE)}"
        )
    arrays["marker"] = np.array([[MARKER_BY_NODE_TYPE[node_type] for node_type in node_types]], np.float32)
    for frame_index, source_index in enumerate(range(DROPPED_FRAME_COUNT, metadata["trajectory_length"])):
        fields = run.create_group(f"frames/{frame_index}/fields")
        fields.parent.attrs["time"] = source_index * (metadata["dt"] or 1)
        for name, values in arrays.items():
            if name in MESH_FEATURES:
                continue
            is_static = len(values) == 1
            if frame_index > 0 and is_static:
                fields[name] = run[f"frames/0/fields/{name}"]
                continue
            frame_values = values[0 if is_static else source_index]
            array = fields.create_dataset(name, data=frame_values, dtype="f4", fletcher32=True)
            array.attrs["role"] = ROLE_BY_FEATURE.get(name, "input" if is_static else "state")


def convert_records(records_path: Path, output_path: Path, max_run_count: int | None) -> int:
    metadata = json.loads(records_path.with_name("meta.json").read_bytes())
    if (frame_count := metadata["trajectory_length"]) < DROPPED_FRAME_COUNT + 2:
        raise ValueError(f"trajectory_length is {frame_count}; expected at least {DROPPED_FRAME_COUNT + 2}")
    run_count = 0
    with tempfile.TemporaryDirectory(dir=output_path.parent) as temporary_directory:
        with h5py.File(Path(temporary_directory) / "new", "w", libver=("v110", "v110"), locking=False) as file:
            file.attrs.update(format="gnnengine data set", format_version=2)
            records = itertools.islice(tfrecord_loader(str(records_path), None), max_run_count)
            for run_count, record in enumerate(records, 1):
                run = file.create_group(f"runs/{records_path.stem}-{run_count:04}")
                write_run(run, decode_record(record, metadata["features"]), metadata)
                print(f"[{run_count}]", end="\r" if sys.stderr.isatty() else "\n", file=sys.stderr)
        if run_count == 0:
            raise ValueError("the file contains no runs")
        (Path(temporary_directory) / "new").rename(output_path)
    return run_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("records", type=Path, help="a .tfrecord file, with meta.json in the same directory")
    parser.add_argument("--out", type=Path, required=True, help="the data set to write")
    parser.add_argument("--runs", type=int, help="maximum number of runs to convert (default: all)")
    args = parser.parse_args()
    if args.out.exists():
        sys.exit(f"{args.out}: already exists; choose another --out")
    try:
        print(f"{args.out}: {convert_records(args.records, args.out, args.runs)} runs")
    except KeyError as error:
        sys.exit(f"{args.records}: key {error} is missing from the file or its meta.json")
    except (OSError, ValueError, TypeError, IndexError, RuntimeError, MemoryError, OverflowError, DecodeError) as error:
        sys.exit(f"{args.records}: {str(error) or 'corrupt, or not a TFRecord file'}")


if __name__ == "__main__":
    main()
