"""Tests tools/convert_meshgraphnets.py and the example configs on synthetic records in DeepMind's layout."""

import json

import h5py
import numpy as np
import tfrecord
from support import SOURCE_DIRECTORY, CommandTest, make_triangles

TRAIN = "gnnengine-train --data d.h5 --steps 2 --device cpu --set model.blocks=1"
CYLINDER_CONFIG = SOURCE_DIRECTORY / "docs/examples/cylinder-flow/cylinder-flow.toml"


class Conversion(CommandTest):
    def write_records(self, side_node_types, scalar_names, frame_count=4):
        """Writes two equal runs of random fields. `side_node_types` are those of the walls, the left and the right."""
        grid = make_triangles(4)
        x, y, _ = grid.points.T
        node_types = np.select([(y == 0) | (y == 1), x == 0, x == 1], side_node_types, 0)
        arrays = {"cells": np.int32([grid.cells]), "node_type": np.int32(node_types).reshape(1, -1, 1)}
        arrays["mesh_pos"] = np.float32([grid.points[:, :2]])
        generator = np.random.default_rng(0)
        for name in ("velocity", *scalar_names):
            arrays[name] = generator.random((frame_count, len(x), 2 if name == "velocity" else 1), np.float32)
        features = {
            name: {
                "type": "static" if len(array) == 1 else "dynamic",
                "shape": [len(array), -1, array.shape[2]],
                "dtype": array.dtype.name,
            }
            for name, array in arrays.items()
        }
        self.write_file("meta.json", json.dumps({"dt": 0.01, "trajectory_length": frame_count, "features": features}))
        writer = tfrecord.TFRecordWriter(str(self.directory / "train.tfrecord"))
        for _ in range(2):
            writer.write({name: (values.tobytes(), "byte") for name, values in arrays.items()})
        writer.close()
        return arrays

    def get_model_roles(self, directory):
        return {field["name"]: field["role"] for field in self.inspect(f"{directory}/model.h5")["fields"]}

    def test_cylinder_flow_drops_the_first_frame_and_predicts_the_velocity_alone(self):
        arrays = self.write_records([6, 4, 5], ["pressure"])
        self.assert_command_succeeds("convert_meshgraphnets.py train.tfrecord --out d.h5")
        self.assert_close([frame["time"] for frame in self.inspect("d.h5")["runs"][1]["frames"]], [0.01, 0.02, 0.03])
        with h5py.File(self.directory / "d.h5") as file:
            frames = file["runs/train-0002/frames"]
            self.assert_close([frames[f"{index}/fields/velocity"] for index in range(3)], arrays["velocity"][1:])
            marker_pairs = set(zip(arrays["node_type"].ravel(), frames["2/fields/marker"], strict=True))
            self.assertEqual(marker_pairs, {(0, 0), (6, 1), (4, 2), (5, 3)})
        self.assert_command_succeeds(f"{TRAIN} --config {CYLINDER_CONFIG} --out m")
        self.assertEqual(self.get_model_roles("m"), {"velocity": "velocity"})
        self.assert_command_succeeds(f"{TRAIN} --config {CYLINDER_CONFIG} --set fields.output=pressure --out n")
        self.assertEqual(self.get_model_roles("n"), {"velocity": "velocity", "pressure": "output"})

    def test_airfoil_config_predicts_velocity_and_density(self):
        self.write_records([2, 4, 4], ["density", "pressure"])
        self.assert_command_succeeds("convert_meshgraphnets.py train.tfrecord --out d.h5")
        self.assert_command_succeeds(f"{TRAIN} --config {SOURCE_DIRECTORY}/docs/examples/airfoil/airfoil.toml --out m")
        self.assertEqual(self.get_model_roles("m"), {"velocity": "velocity", "density": "state"})

    def test_invalid_records_are_rejected(self):
        self.write_records([6, 4, 5], [])
        self.write_file("cut.tfrecord", (self.directory / "train.tfrecord").read_bytes()[:-100])
        self.assert_command_fails("convert_meshgraphnets.py cut.tfrecord --out d.h5", "cut.tfrecord")
        self.write_records([6, 4, 5], [], frame_count=2)
        self.assert_command_fails("convert_meshgraphnets.py train.tfrecord --out d.h5", "trajectory_length is 2")
        self.assertFalse((self.directory / "d.h5").exists())
