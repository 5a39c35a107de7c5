#!/usr/bin/env python3
"""Converts a PhysicsNeMo MeshGraphNet, as a .mdlus file or a state dict, to a model file for libgnnengine.

Example: tools/convert_physicsnemo.py MeshGraphNet.0.100.mdlus --out model.h5
"""

import argparse
import collections
import io
import json
import pickle
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
STORAGE_DTYPES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "BFloat16Storage": "<u2"}
STORAGE_DTYPES |= {"LongStorage": "<i8", "IntStorage": "<i4", "ByteStorage": "u1"}


def rebuild_tensor(
    storage: NDArray[Any], offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object
) -> object:
    return storage[offset + sum(axis * stride for axis, stride in zip(np.indices(shape), strides, strict=True))]


class WeightsOnlyUnpickler(pickle.Unpickler):
    """Loads a torch.save archive. Unpickling can execute arbitrary code, so only tensor-related globals are allowed."""

    def __init__(self, contents: bytes) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(contents))
        self.root_directory = self.archive.namelist()[0].split("/")[0]
        super().__init__(io.BytesIO(self.archive.read(f"{self.root_directory}/data.pkl")))

    def find_class(self, module: str, name: str) -> object:
        allowed_globals: dict[str, Any] = {f"torch.{storage}": dtype for storage, dtype in STORAGE_DTYPES.items()}
        allowed_globals |= {
            "collections.OrderedDict": collections.OrderedDict,
            "torch._utils._rebuild_tensor_v2": rebuild_tensor,
        }
        allowed_globals["torch._utils._rebuild_parameter"] = lambda data, *_: data
        if f"{module}.{name}" not in allowed_globals:
            raise ValueError(
                f"the pickle references {module}.{name}, but only weights are loaded; save the model's state_dict()"
            )
        return allowed_globals[f"{module}.{name}"]

    def persistent_load(self, persistent_id: tuple[str, ...]) -> NDArray[Any]:
        values = np.frombuffer(self.archive.read(f"{self.root_directory}/data/{persistent_id[2]}"), persistent_id[1])
        return (values.astype("<u4") << 16).view("<f4") if values.dtype == "<u2" else values


def read_mdlus(path: Path) -> tuple[bytes, dict[str, Any]]:
    # Earlier versions wrote tar files, which a zip reader would mistake for the model.pt that they contain.
    if tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            files = {Path(entry.name).name: (tar.extractfile(entry) or io.BytesIO()).read() for entry in tar}
    else:
        with zipfile.ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
    metadata = json.loads(files["args.json"])
    if metadata["__name__"] != "MeshGraphNet":
        raise ValueError(f"the model class is {metadata['__name__']}, expected MeshGraphNet")
    return files["model.pt"], metadata["__args__"]


def pop_mlp_weights(state: Arrays, source_prefix: str, target_prefix: str, parts: list[str]) -> Arrays:
    if f"{source_prefix}.lin_efeat" in state:  # The concat trick stores the first layer as separate matrices.
        first_matrices = [state.pop(f"{source_prefix}.lin_{part}") for part in ("efeat", "src", "dst")]
        bias, second_index = state.pop(f"{source_prefix}.bias"), 1
    else:
        first_matrices = np.split(state.pop(f"{source_prefix}.model.0.weight"), len(parts), axis=1)
        bias, second_index = state.pop(f"{source_prefix}.model.0.bias"), 2
    arrays = {f"first.{part}": matrix.T for part, matrix in zip(parts, first_matrices, strict=True)}
    arrays["first.bias"] = bias
    layers = {second_index: ("second.weight", "second.bias"), second_index + 2: ("third.weight", "third.bias")}
    if target_prefix != "decoder":
        layers[second_index + 3] = ("norm.gain", "norm.shift")
    for layer_index, (weight_name, bias_name) in layers.items():
        arrays[weight_name] = state.pop(f"{source_prefix}.model.{layer_index}.weight").T
        arrays[bias_name] = state.pop(f"{source_prefix}.model.{layer_index}.bias")
    return {f"{target_prefix}.{name}": values for name, values in arrays.items()}


def convert_state_dict(checkpoint: dict[str, Any]) -> tuple[Arrays, int]:
    checkpoint = checkpoint.get("model_state_dict", checkpoint.get("state_dict", checkpoint))
    state = {
        name.removeprefix("module.").removeprefix("_orig_mod.").removeprefix("module."): values
        for name, values in checkpoint.items()
        if not name.endswith(("device_buffer", "_extra_state"))
    }
    block_count = len({name.split(".")[2] for name in state if name.startswith("processor.processor_layers.")}) // 2
    weights: Arrays = {}
    try:
        for name in ("node_encoder", "edge_encoder", "node_decoder"):
            weights |= pop_mlp_weights(state, name, name.replace("node_decoder", "decoder"), ["input"])
        for block in range(block_count):
            format_layer_name = "processor.processor_layers.{}.{}_mlp".format
            weights |= pop_mlp_weights(
                state, format_layer_name(2 * block, "edge"), f"block{block}.edge", ["edge", "sender", "receiver"]
            )
            weights |= pop_mlp_weights(
                state, format_layer_name(2 * block + 1, "node"), f"block{block}.node", ["messages", "node"]
            )
    except KeyError as error:
        raise ValueError(f"missing parameter {error}; each MLP must have two hidden layers") from None
    if state:
        raise ValueError(f"unexpected parameter {next(iter(state))}; each MLP must have two hidden layers")
    if len({values.shape for name, values in weights.items() if name.endswith("second.weight")}) > 1:
        raise ValueError("the encoders, processor and decoder differ in width; only a uniform width is supported")
    if not all(np.isfinite(values).all() for values in weights.values()):
        raise ValueError("the weights are not finite")
    return weights, block_count


def resolve_setting(flag: str, flag_value: str | None, stored_value: str) -> str:
    if flag_value not in (None, stored_value):
        raise ValueError(f"{flag} {flag_value} contradicts the value stored in the file, {stored_value}")
    return stored_value


def convert_model(source: Path, output_path: Path, activation: str | None, aggregation: str | None) -> None:
    contents, settings = read_mdlus(source) if source.suffix.lower() == ".mdlus" else (source.read_bytes(), None)
    if settings is not None:
        # PhysicsNeMo ignores the letter case of an activation's name.
        activation = resolve_setting("--activation", activation, settings.get("mlp_activation_fn", "relu").lower())
        aggregation = resolve_setting("--aggregation", aggregation, settings.get("aggregation", "sum"))
    weights, block_count = convert_state_dict(WeightsOnlyUnpickler(contents).load())
    if activation is None or aggregation is None:
        raise ValueError("a state dict does not store --activation and --aggregation; pass both")
    if activation not in ("relu", "silu"):
        raise ValueError(f"unsupported activation {activation}; expected relu or silu")
    width, output_count = weights["decoder.third.weight"].shape
    config = (
        f"[model]\nwidth = {width}\nblocks = {block_count}\n"
        f'activation = "{activation}"\naggregation = "{aggregation}"\n'
    )
    with tempfile.TemporaryDirectory(dir=output_path.parent) as temporary_directory:
        with h5py.File(Path(temporary_directory) / "new", "w", libver=("v110", "v110"), locking=False) as file:
            # Fixed-length string attributes are covered by HDF5's metadata checksum.
            file.attrs.update(format=np.bytes_("gnnengine model"), format_version=3, config=np.bytes_(config))
            file.attrs["outputs"] = output_count
            for kind in ("node", "edge"):
                file.attrs[f"{kind}_inputs"] = len(weights[f"{kind}_encoder.first.input"])
            for name, values in weights.items():
                file.create_dataset(f"weights/{name}", data=values, dtype="f4", fletcher32=True)
        (Path(temporary_directory) / "new").rename(output_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="a .mdlus file, or a state dict from torch.save")
    parser.add_argument("--out", type=Path, required=True, help="the model file to write")
    parser.add_argument(
        "--activation", choices=("relu", "silu"), help="required for a state dict; PhysicsNeMo's default is relu"
    )
    parser.add_argument(
        "--aggregation", choices=("sum", "mean"), help="required for a state dict; PhysicsNeMo's default is sum"
    )
    args = parser.parse_args()
    if args.out.exists():
        sys.exit(f"{args.out}: already exists; choose another --out")
    try:
        convert_model(args.source, args.out, args.activation, args.aggregation)
    except (OSError, ValueError) as error:
        sys.exit(f"{args.source}: {error}")
    except (
        LookupError,
        TypeError,
        AttributeError,
        EOFError,
        pickle.PickleError,
        tarfile.TarError,
        zipfile.BadZipFile,
    ) as error:
        sys.exit(f"{args.source}: corrupt, or neither a .mdlus file nor a state dict ({error})")
    print(args.out)


if __name__ == "__main__":
    main()
