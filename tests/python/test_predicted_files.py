"""The meshes in the files of gnnengine-predict, and what its --overwrite replaces."""

import shutil
from xml.etree import ElementTree

import numpy as np
from support import SMALL_MODEL_OPTIONS, SOURCE_DIRECTORY, TRIANGLE, CommandTest, Grid, make_tree, make_triangles


def read_arrays(path):
    """Returns the arrays of a predicted .vtu by name."""
    header, _, appended = path.read_bytes().partition(b'<AppendedData encoding="raw">')
    appended = appended.partition(b"_")[2]
    arrays = {}
    for element in ElementTree.fromstring(header + b"</VTKFile>").iter("DataArray"):
        start = int(element.get("offset")) + 8
        byte_count = int.from_bytes(appended[start - 8 : start], "little")
        arrays[element.get("Name")] = np.frombuffer(appended[start : start + byte_count], element.get("type").lower())
    return arrays


def compute_pressure(positions):
    return positions[:, 0] % 1 + 2 * (positions[:, 1] % 1)


class PredictedMeshes(CommandTest):
    def predict_first_frame(self, grid):
        for index in range(3):
            self.write_file(f"run/frame-{index}.vtu", grid.format_vtu())
        self.assert_command_succeeds(
            "gnnengine-import run --out data.h5 && "
            f"gnnengine-train --data data.h5 --steps 1 {SMALL_MODEL_OPTIONS} --out model && "
            "gnnengine-predict --model model/model.h5 --device cpu --from run --steps 1 --out output"
        )
        return read_arrays(self.directory / "output/run/predicted-0000.vtu")

    def create_shuffled_grid(self):
        """Returns triangles at z = 0.25 in random order. Points are unshared, and point 0 is unused."""
        generator = np.random.default_rng(1)
        grid = make_triangles(4)
        corners = grid.points[generator.permutation(grid.cells).ravel()]
        indices = 1 + generator.permutation(len(corners))
        points = np.full((len(corners) + 1, 3), 9.0)
        points[indices] = corners
        points[:, 2] = 0.25
        return Grid(points, list(indices.reshape(-1, 3)), TRIANGLE)

    def assert_same_mesh(self, arrays, grid):
        self.assert_close(arrays["Points"], grid.points.ravel())
        np.testing.assert_array_equal(arrays["connectivity"], np.ravel(grid.cells))

    def test_cell_data_keeps_the_input_order(self):
        grid = self.create_shuffled_grid()
        grid.cell_data["p"] = compute_pressure(grid.centres)
        arrays = self.predict_first_frame(grid)
        self.assert_same_mesh(arrays, grid)
        self.assert_close(arrays["p"], grid.cell_data["p"])

    def test_point_data_keeps_coincident_and_unused_points(self):
        grid = self.create_shuffled_grid()
        grid.point_data["p"] = compute_pressure(grid.points)
        arrays = self.predict_first_frame(grid)
        self.assert_same_mesh(arrays, grid)
        self.assert_close(arrays["p"][1:], grid.point_data["p"][1:])
        is_interior = (np.abs(grid.points[:, :2] - 0.5) < 0.499).all(1)
        np.testing.assert_array_equal(arrays["marker"] == 0, is_interior)
        self.assertEqual((arrays["p"][0], arrays["marker"][0]), (0, 4))

    def test_tree_keeps_its_z_and_has_float64_points(self):
        grid = make_tree(2, lambda centre, size: size > 0.3, lower=(0, 0, -2))
        grid.cell_data["p"] = compute_pressure(grid.centres)
        points = self.predict_first_frame(grid)["Points"].reshape(-1, 3)
        self.assertEqual(points.dtype, np.float64)
        self.assertEqual(set(points[:, 2]), {-2})


class Overwriting(CommandTest):
    def test_overwrite_replaces_only_an_earlier_prediction(self):
        design = "p1 = 0.1\np2 = -0.1\nw = {}\nweight_upper = 1\nweight_lower = 1\n"
        command = (
            f"gnnengine-predict --model {SOURCE_DIRECTORY}/docs/examples/nozzle/model.h5 --device cpu "
            "--design a.toml --steps 1 --out output --overwrite"
        )
        directory = self.directory / "output/a"
        for width, has_warnings in ((1.6, True), (1, False)):
            self.write_file("a.toml", design.format(width))
            self.assert_command_succeeds(command)
            self.assertEqual((directory / "WARNINGS.txt").exists(), has_warnings)
        shutil.copytree(directory, self.directory / "original")
        for name in (
            "predicted-0001-clipped.vtu",
            "predicted-0002.vtu",
            "predicted-keep.vtu/notes.txt",
            "WARNINGS.txt",
            "a.pvd",
        ):
            path = self.write_file(f"output/a/{name}", "notes\n")
            self.assert_command_fails(command, "output/a")
            self.assertEqual(path.read_text(), "notes\n")
            shutil.rmtree(directory)
            shutil.copytree(self.directory / "original", directory)
        # As version 0.3.0 wrote it, without a mention in the .pvd.
        self.write_file("output/a/WARNINGS.txt", "w = 2 lies outside the range 0.5 to 1.5, so the model extrapolates\n")
        self.assert_command_succeeds(command)
