"""End-to-end tests from solver files to a prediction, on meshes and fields other than the nozzle's."""

import json
import math

import h5py
import numpy as np
from support import SMALL_MODEL_OPTIONS, CommandTest, make_tree, make_triangles

PIPE_CONFIG = """
import.axisymmetric = true
[mesh]
cells = 150
[model]
conserve_liquid = true
interface_density = true
run_values = ["speed"]
[geometry]
domain = [[1, 0], [3, 2]]
boundaries = { left = "inlet", right = "outlet" }
parameters = { radius = [0.5, 1], speed = [1, 2] }
walls = [{ name = "pipe", points = [[1, "radius"], [2, "radius"]], closed_by = [[2, 2], [1, 2]] }]
inflow = { velocity = ["speed", 0], volume_fraction = 1 }
initial = { volume_fraction = "x < 1.5" }
"""


class EndToEnd(CommandTest):
    def test_adaptive_octree(self):
        for time in range(4):
            front = 0.25 + time / 8
            grid = make_tree(3, lambda centre, side, x=front: side > 0.3 or (side > 0.2 and abs(centre[0] - x) < 0.2))
            grid.cell_data = {"f": 1.0 * (grid.centres[:, 0] < front), "u": np.tile([1, 0, 0], (len(grid.cells), 1))}
            self.write_file(f"run/s-{time}.vtu", grid.format_vtu())
        self.assert_command_succeeds("gnnengine-import run --out d.h5")
        model_options = "--set model.coarse_widths=16 --set model.coarse_blocks=1 --set boundaries.left=inlet"
        self.assert_command_succeeds(
            f"gnnengine-train --data d.h5 --steps 300 --out m {SMALL_MODEL_OPTIONS} {model_options}"
        )
        self.assert_command_succeeds("gnnengine-predict --model m/model.h5 --from run --out p")
        last_frame = self.inspect("p/run")["frames"][3]
        self.assert_close(
            [last_frame["liquid_volume"], *last_frame["liquid_centroid"]], [0.625, 0.3125, 0.5, 0.5], 0.03
        )

    def test_axisymmetric_shape_family_weights_volumes_by_radius(self):
        self.write_file("pipe.toml", PIPE_CONFIG)
        for name, radius, speed in (("a", 0.5, 1), ("b", 1, 2)):
            self.write_file(f"runs/{name}/design.toml", f"radius = {radius}\nspeed = {speed}")
            for step in range(3):
                grid = make_tree(2, lambda _, side: side > 0.2, (1, 0, 0), 2)
                x, y, _ = grid.centres.T
                grid.cell_data = {"f": 1.0 * (x < 1.5 + speed * step / 8), "cs": 1.0 * ((y < radius) | (x > 2))}
                grid.cell_data["u"] = np.outer(speed * (y < radius), [1, 0, 0])
                self.write_file(f"runs/{name}/s-{step / 8}.vtk", grid.format_legacy())
        self.assert_close(self.inspect("runs/a --config pipe.toml")["frames"][0]["liquid_volume"], math.pi / 8)
        self.assert_command_succeeds("gnnengine-import runs --config pipe.toml --out d.h5")
        self.assert_command_succeeds(
            f"gnnengine-train --data d.h5 --config pipe.toml --steps 200 --out m {SMALL_MODEL_OPTIONS}"
        )
        self.write_file("new.csv", "name,radius,speed\nnew,0.7,1.5\n")
        self.assert_command_succeeds("gnnengine-predict --model m/model.h5 --designs new.csv --out p")
        volumes = [frame["liquid_volume"] for frame in self.inspect("p/new --config pipe.toml")["frames"]]
        self.assert_close(volumes[0], math.pi * 0.7**2 * 0.5, 0.01)
        self.assertTrue(volumes[0] < volumes[1] < volumes[2] < 1.01 * math.pi * 0.7**2 * (0.5 + 1.5 / 4), volumes)
        self.assert_command_succeeds("gnnengine-import runs --out planar.h5")
        self.assert_command_fails(
            "gnnengine-train --data planar.h5 --config pipe.toml --out n", "without import.axisymmetric"
        )

    def write_cooling_run(self, name, rate, seed, on_points):
        """T falls by `rate` times the input k in each step, and the output q is twice the T before."""
        grid = make_triangles(seed=seed)
        x, y, _ = (grid.points if on_points else grid.centres).T
        self.write_file(f"{name}/design.toml", f"rate = {rate}")
        start, k = np.sin(3 * x + seed), 0.5 + np.random.default_rng(seed).random(len(x))
        for step in range(4):
            data = {"T": start - step * rate * k, "k": k, "q": 2 * (start - (step - 1) * rate * k), "zone": 7 * (y > 2)}
            grid.point_data, grid.cell_data = (data, {}) if on_points else ({}, data)
            self.write_file(f"{name}/s-{step}.vtu", grid.format_vtu())

    def test_other_fields_and_run_values_on_unstructured_meshes(self):
        self.write_file("c.toml", '[fields]\nstate = "t"\ninput = "k"\noutput = "q"\n[model]\nrun_values = ["rate"]')
        for node_type in ("cells", "points"):
            for seed, rate in enumerate((0.1, 0.3, 0.15, 0.25, 0.1, 0.3)):
                self.write_cooling_run(f"{node_type}/train/{seed}", rate, seed, node_type == "points")
            self.write_cooling_run(f"{node_type}/test", 0.2, 9, node_type == "points")
            self.assert_command_fails(
                f"gnnengine-import {node_type}/test --out d.h5", "none of its fields (T, k, q, zone)"
            )
            for split in ("train", "test"):
                self.assert_command_succeeds(
                    f"gnnengine-import {node_type}/{split} --config c.toml --out {node_type}/{split}.h5"
                )
            train = (
                f"gnnengine-train --data {node_type}/train.h5 --config c.toml --out {node_type} {SMALL_MODEL_OPTIONS}"
            )
            self.assert_command_fails(f"{train} --set training.mirror=y", "training.mirror needs a tree")
            self.assert_command_succeeds(
                f"{train} --steps 800 --set model.coarse_widths=16 --set model.coarse_blocks=1"
            )
            scores = self.assert_command_succeeds(
                f"gnnengine-eval --model {node_type}/model.h5 --data {node_type}/test.h5 --json"
            ).stdout
            fields = json.loads(scores)["fields"]
            self.assertEqual(list(fields), ["T", "q"])
            for errors in fields.values():
                self.assertLess(errors["rollout"], 0.03 * errors["rollout_no_change"])
            self.assert_command_succeeds(
                f"gnnengine-predict --model {node_type}/model.h5 --from {node_type}/test --out {node_type}/p"
            )
            reference, prediction = (self.inspect(f"{node_type}/{run} --config c.toml") for run in ("test", "p/test"))
            self.assertEqual(prediction["mesh"], reference["mesh"])
            ranges = [{field["name"]: field["range"] for field in run["fields"]} for run in (reference, prediction)]
            self.assert_close(ranges[0]["k"], ranges[1]["k"], 1e-7)
            self.assert_close(ranges[0]["T"], ranges[1]["T"], 0.15)
            (self.directory / node_type / "test/design.toml").unlink()
            self.assert_command_fails(
                f"gnnengine-predict --model {node_type}/model.h5 --from {node_type}/test --out q", "lacks rate"
            )

    def test_marker_mapping_is_applied_and_stored_in_the_model(self):
        self.write_file("c.toml", 'fields.marker = "zone"\nmarkers.inlet = [40, 41]\nimport.swap_xy = true')
        grid = make_triangles()
        for step in range(2):
            inlet = grid.points[:, 1] == 0
            grid.point_data = {"zone": 40 * inlet, "u": np.outer(1 + step * ~inlet, [0, 1, 0])}
            self.write_file(f"run/s-{step}.vtk", grid.format_legacy())
        self.assert_command_succeeds(
            "gnnengine-import run --config c.toml --out d.h5;"
            f"gnnengine-train --data d.h5 --steps 99 --out m {SMALL_MODEL_OPTIONS}"
        )
        with h5py.File(self.directory / "d.h5") as file:
            frame = file["runs/run/frames/1"]
            self.assert_close(frame["fields/zone"], 2 * (frame["mesh/points"][:, 0] == 0))
        self.assert_command_succeeds("gnnengine-predict --model m/model.h5 --from run --out p")
        frames = self.inspect("p/run")["frames"]
        self.assert_close([frame["mean_velocity"] for frame in frames], [[1, 0], [1.94, 0]], 0.03)
        self.write_file("c.toml", 'fields.marker = "zone"\nmarkers.inlet = 4')
        self.assert_command_fails(
            "gnnengine-inspect run --config c.toml", "the value 40, which [markers] does not list"
        )


class Documentation(CommandTest):
    def test_documentation_examples(self):
        self.run_documentation_examples("docs/guides/own-data.md")
        self.assertEqual(len(self.inspect("work/train.h5")["runs"]), 5)
