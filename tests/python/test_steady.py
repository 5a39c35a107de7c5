"""Steady models, surfaces, integrals and design studies without a shape family."""

import csv
import ctypes
import json
import os
import re
import struct

import numpy as np
from support import BIN_DIRECTORY, SOURCE_DIRECTORY, TRIANGLE, CommandTest, Grid, make_triangles
from test_openfoam import CaseTest

GNNENGINE_DOUBLE = 8
TRAIN = "gnnengine-train --device cpu --threads 1 --data data.h5 --out run"


def parse_scalars(log):
    return {name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", log)}


def make_ellipsoid(length, subdivision_count=2):
    """Returns a subdivided octahedron with unshared points, whose pressure -x gives a force equal to its volume."""
    triangles = np.array([np.diag(signs) for signs in np.array(np.meshgrid(*[[-1.0, 1.0]] * 3)).reshape(3, -1).T])
    for _ in range(subdivision_count):
        a, b, c = triangles.transpose(1, 0, 2)
        corners = ((a, a + b, a + c), (b, b + c, a + b), (c, a + c, b + c), (a + b, b + c, a + c))
        triangles = np.concatenate([np.stack(triangle, 1) for triangle in corners])
        triangles /= np.linalg.norm(triangles, axis=2, keepdims=True)
    points = triangles.reshape(-1, 3) * [length, 1, 1]
    grid = Grid(points, list(np.arange(len(points)).reshape(-1, 3)), TRIANGLE)
    grid.cell_data["p"] = -grid.centres[:, 0]
    return grid


def format_binary_stl(grid):
    triangles = (struct.pack("<12fH", 0, 0, 0, *grid.points[cell].ravel(), 0) for cell in grid.cells)
    return b"solid".ljust(80) + struct.pack("<I", len(grid.cells)) + b"".join(triangles)


def format_obj(grid):
    lines = [f"v {x} {y} {z}" for x, y, z in grid.points] + [f"f {a + 1} {b + 1} {c + 1}" for a, b, c in grid.cells]
    return "\n".join([*lines, ""])


class Surfaces(CommandTest):
    def predict_with_library(self, grid):
        library = ctypes.CDLL(BIN_DIRECTORY.parent / "lib/libgnnengine.so")
        model, stepper, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t
        corners = np.array(grid.cells, np.intc)
        offsets = np.arange(0, corners.size + 1, 3, dtype=np.intc)
        pressures = np.zeros(len(corners))
        mesh = size(len(grid.points)), grid.points.ctypes, size(len(corners)), offsets.ctypes, corners.ctypes
        statuses = [
            library.gnnengine_model_load(bytes(self.directory / "run/model.h5"), ctypes.byref(model)),
            library.gnnengine_stepper_create(model, b"cpu", 1, ctypes.byref(stepper)),
            library.gnnengine_bind_mesh(stepper, *mesh, size(0), None, None),
            library.gnnengine_step(stepper, 1),
            library.gnnengine_get_field(stepper, b"p", pressures.ctypes, GNNENGINE_DOUBLE, size(len(pressures))),
        ]
        library.gnnengine_stepper_free(stepper)
        library.gnnengine_model_free(model)
        self.assertEqual(statuses, [0] * 5)
        return pressures

    def test_model_predicts_from_geometry_files_alone(self):
        for index, length in enumerate((1, 1.25, 1.5, 1.75, 2)):
            self.write_file(f"runs/{index}/flow.vtu", make_ellipsoid(length).format_vtu())
        self.assert_command_succeeds(f"gnnengine-import runs --out data.h5; {TRAIN} --steps 400")
        errors = json.loads(
            self.assert_command_succeeds("gnnengine-eval --model run/model.h5 --data data.h5 --json").stdout
        )
        volume = np.abs(np.linalg.det(make_ellipsoid(1).points.reshape(-1, 3, 3))).sum() / 6
        self.assert_close(errors["runs"][0]["integrals"]["pressure_force_x"]["solver"], volume)
        self.assertGreater(errors["integrals"]["pressure_force_x"]["r2"], 0.8)

        body = make_ellipsoid(1.5)
        self.write_file("bodies/binary.stl", format_binary_stl(body))
        self.write_file("bodies/text.obj", format_obj(body))
        self.write_file("bodies/reversed.obj", format_obj(Grid(body.points, [c[::-1] for c in body.cells], TRIANGLE)))
        self.write_file("bodies/coarse.stl", format_binary_stl(make_ellipsoid(1.5, 0)))
        self.assert_command_succeeds("gnnengine-design sweep --model run/model.h5 --candidates bodies --out sweep.csv")
        with (self.directory / "sweep.csv").open() as file:
            forces = {row["name"]: float(row["pressure_force_x"]) for row in csv.DictReader(file)}
        expected_force = errors["runs"][2]["integrals"]["pressure_force_x"]["predicted"]
        self.assert_close([forces[name] for name in ("binary", "text", "reversed")], expected_force, 1e-3)
        self.assertLess(0, forces["coarse"])

        # Only a sanitized program can load a sanitized library.
        if not os.environ.get("GNNENGINE_SANITIZED"):
            self.assert_close(self.predict_with_library(body), body.cell_data["p"], 0.2)

        predict = "gnnengine-predict --model run/model.h5 --out out --from"
        scalars = parse_scalars(self.assert_command_succeeds(f"{predict} bodies/text.obj").stderr)
        self.assert_close(scalars["pressure_force_x"], expected_force, 1e-3)
        self.assert_close(scalars["confidence"], np.exp(-scalars["expected_error"]), 1e-4)
        self.write_file("truncated.stl", format_binary_stl(body)[:-100])
        self.assert_command_fails(f"{predict} truncated.stl", "truncated.stl", "truncated")
        self.write_file("millimetres.stl", format_binary_stl(Grid(1000 * body.points, body.cells, TRIANGLE)))
        self.assert_command_fails(f"{predict} millimetres.stl", "millimetres.stl", "other units")
        self.assert_command_fails(f"{predict} bodies/binary.stl --steps 2", "steady")


class RunValues(CommandTest):
    def write_run(self, name, gain, offset, has_field=True):
        grid = make_triangles(4)
        if has_field:
            grid.point_data["p"] = gain * grid.points[:, 0] + offset
        self.write_file(f"{name}/flow.vtu", grid.format_vtu())
        self.write_file(f"{name}/design.toml", f"gain = {gain}\noffset = {offset}\n")

    def test_studies_vary_the_run_values_of_a_mesh_without_fields(self):
        for index, (gain, offset) in enumerate((g, o) for g in (1, 2, 3) for o in (1, 1.2, 1.4)):
            self.write_run(f"runs/{index}", gain, offset)
        self.write_run("base", 1.5, 1.1, has_field=False)
        self.write_file("metrics.toml", "[metrics]\nprobes.end = [1, 0.5]\n")
        self.assert_command_succeeds(f"gnnengine-import runs --out data.h5; {TRAIN} --steps 300")
        study = "--model run/model.h5 --from base --overwrite --out table.csv"
        self.assert_command_fails(f"gnnengine-design sweep {study} --grid 3", "define [metrics]")
        study += " --config metrics.toml"

        self.assert_command_succeeds(f"gnnengine-design sweep {study} --grid 3 --report sweep.html")
        table = np.genfromtxt(self.directory / "table.csv", delimiter=",", names=True)
        self.assert_close(table["end_p"], table["gain"] + table["offset"], 0.05)
        page_text = re.sub(r"(<[^>]*>|\s)+", " ", (self.directory / "sweep.html").read_text())
        self.assertRegex(page_text, r"end_p 1 gain 9\d\.?\d*% rising end_p 2 offset")

        self.assert_command_succeeds(
            f"gnnengine-design optimise {study} --target end_p=3.5 --range offset=1.2 --evaluations 30"
        )
        self.assert_close(np.genfromtxt(self.directory / "table.csv", delimiter=",", names=True)["gain"][-1], 2.3, 0.05)
        self.assert_command_succeeds(f"gnnengine-design tolerance {study} --scatter gain=0.1 --samples 100")
        table = np.genfromtxt(self.directory / "table.csv", delimiter=",", names=True)
        self.assert_close(table["end_p"].std() / table["gain"].std(), 1, 0.15)


class OpenFoam(CaseTest):
    def test_documentation_examples(self):
        self.run_documentation_examples("docs/guides/steady.md")
        self.assertIn("converged", self.read_file("work/steady-prediction/new-case/log.simpleFoam"))
        with (self.directory / "work/inflows.csv").open() as file:
            self.assertLessEqual({"inlet_U_x", "pumping_power", "centre_p", "force_x"}, set(next(csv.reader(file))))
        errors = self.assert_command_succeeds(
            "gnnengine-eval --model work/steady-model/model.h5 --data work/steady.h5 --json"
        )
        # The mesh is 0.1 deep.
        flow_rates = [run["integrals"]["flow_rate"]["solver"] for run in json.loads(errors.stdout)["runs"]]
        self.assert_close(flow_rates, [0.1, 0.2, 0.3, 0.4], 1e-4)
        self.assert_command_succeeds("gnnengine-import work/new-case --out data.h5")
        self.assert_command_fails(f"{TRAIN} --steps 1", "only its initial state")

    def test_patch_of_a_bluff_body_is_a_surface_with_its_drag(self):
        example = SOURCE_DIRECTORY / "docs/examples/bluff-bodies"
        self.assert_command_succeeds(f"""{example}/make_cases.py bodies 100 1
            gnnengine-import bodies --config {example}/config.toml --out data.h5; {TRAIN} --steps 1
            gnnengine-predict --model run/model.h5 --from bodies/body-100.stl --out out""")
        errors = json.loads(
            self.assert_command_succeeds("gnnengine-eval --model run/model.h5 --data data.h5 --json").stdout
        )
        # The result of OpenFOAM's function object `forces`.
        self.assert_close(errors["integrals"]["force_x"]["solver"], 0.5227, 0.005)
