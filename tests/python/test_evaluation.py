"""Tests the error measures of gnnengine-eval, and the pictures of HTML reports, on flows without a spray."""

import html
import json
import re

import h5py
import numpy as np
from support import SMALL_MODEL_OPTIONS, CommandTest, make_tree, make_triangles

EVAL = "gnnengine-eval --device cpu --threads 1 --model m/model.h5 --data d.h5"
NAME_WITH_MARKUP = "<img src=x>&'\""
# Defines readValue, which hovers over a picture at fractions of its width and height and returns the tooltip's value.
PROBE_SCRIPT = """
const choose = (selector, text) => {
  const select = document.querySelector(selector);
  select.selectedIndex = [...select.options].findIndex(option => option.text === text);
  select.dispatchEvent(new Event("change"));
};
const selectFrame = index => {
  const slider = document.querySelector("input");
  slider.value = index;
  slider.dispatchEvent(new Event("input"));
};
const findCanvas = source => document.querySelector(`[data-source=${source}] canvas`);
const readValue = (source, x, y) => {
  const canvas = findCanvas(source);
  const box = canvas.getBoundingClientRect();
  canvas.dispatchEvent(
    new MouseEvent("mousemove", { clientX: box.left + x * box.width, clientY: box.bottom - y * box.height }));
  return parseFloat(canvas.title);
};
const listOptions = selector => [...document.querySelector(selector).options].map(option => option.text);
"""


class EvaluationTest(CommandTest):
    def write_data_set(self, grid, runs):
        """`runs` has a dictionary per run from (field name, role) to values, indexed by frame and then by cell."""
        with h5py.File(self.directory / "d.h5", "w") as file:
            file.attrs.update(format="gnnengine data set", format_version=2)
            for run_index, fields in enumerate(runs):
                frames = file.create_group(f"runs/{run_index}{NAME_WITH_MARKUP}/frames")
                for (name, role), field_values in fields.items():
                    for frame_index, values in enumerate(field_values):
                        frames.create_dataset(f"{frame_index}/fields/{name}", data=values).attrs["role"] = role
                        frames[str(frame_index)].attrs["time"] = float(frame_index)
                mesh = frames.create_group("0/mesh")
                mesh.attrs["nodes"] = "cells"
                mesh["points"], mesh["corners"] = grid.points[:, :2], grid.cells

    def train_model(self, options=""):
        self.assert_command_succeeds(f"gnnengine-train --data d.h5 --steps 2 --out m {SMALL_MODEL_OPTIONS} {options}")

    def evaluate(self, options=""):
        return json.loads(self.assert_command_succeeds(f"{EVAL} --json {options}").stdout)

    def evaluate_in_page(self, name, function_body):
        """Returns the result of the JavaScript `function_body` in the report `name`."""
        script = f"{PROBE_SCRIPT}document.body.textContent = JSON.stringify((() => {{{function_body}}})());"
        return json.loads(html.unescape(re.search("<body>(.*)</body>", self.render_page(name, script), re.DOTALL)[1]))


class ErrorMeasures(EvaluationTest):
    def test_relative_and_unweighted_errors_match_their_definitions(self):
        grid = make_triangles(3)
        generator = np.random.default_rng(0)
        shape = (len(grid.cells),)
        velocities = [scale * generator.normal(size=(count, *shape, 2)) for scale, count in ((1, 12), (5, 4))]
        pressures = [1e5 + generator.normal(size=(len(velocity), *shape)) for velocity in velocities]
        runs = [{("U", "velocity"): u, ("p", "pressure"): p} for u, p in zip(velocities, pressures, strict=True)]
        self.write_data_set(grid, runs)
        self.train_model()
        results = self.evaluate()
        self.assertEqual([horizon["step_count"] for horizon in results["horizons"]], [1, 10])
        for name, values in (("U", velocities), ("p", pressures)):
            errors = [np.linalg.norm(run[1:] - run[0]) / np.linalg.norm(run[1:]) for run in values]
            actual = [row["relative_l2"][name]["rollout_no_change"] for row in (*results["runs"], results)]
            np.testing.assert_allclose(actual, [*errors, np.mean(errors)], rtol=1e-5)
            self.assert_close(
                [horizon["unweighted_mse"][name]["rollout_no_change"] for horizon in results["horizons"]],
                [np.mean([(run[1] - run[0]) ** 2 for run in values]), np.mean((values[0][1:11] - values[0][0]) ** 2)],
            )
        percentage = 100 * results["relative_l2"]["U"]["rollout_no_change"]
        self.assertRegex(self.assert_command_succeeds(EVAL).stdout, rf"Mean over runs.*\n  U .* {percentage:.0f}% ")

    def test_relative_error_of_a_zero_field_is_zero_or_undefined(self):
        grid = make_triangles(2)
        frame_values = ([0, 0], [1, 0], [1, 2])
        self.write_data_set(grid, [{("T", "state"): np.outer(run, np.ones(len(grid.cells)))} for run in frame_values])
        self.train_model()
        results = self.evaluate()
        actual = [row["relative_l2"]["T"]["rollout_no_change"] for row in (*results["runs"], results)]
        self.assertEqual(actual, [0, None, 0.5, 0.25])

    def test_baselines_are_undefined_for_an_output_that_the_first_frame_lacks(self):
        grid = make_triangles(2)
        values = np.outer([1, 2, 4], np.ones(len(grid.cells)))
        self.write_data_set(grid, [{("T", "state"): values, ("q", "output"): values}])
        with h5py.File(self.directory / "d.h5", "r+") as file:
            del file[f"runs/0{NAME_WITH_MARKUP}/frames/0/fields/q"]
        self.train_model()
        results = self.evaluate()
        for key, expected in (("relative_l2", 0.5), ("fields", 4)):
            self.assertIsNone(results[key]["q"]["rollout_no_change"])
            self.assert_close(results[key]["q"]["one_step_no_change"], expected)
        with h5py.File(self.directory / "d.h5", "r+") as file:
            del file[f"runs/0{NAME_WITH_MARKUP}/frames/1/fields/q"]
        self.assert_command_fails(EVAL, "the frame at time 1 has no field 'q'")

    def test_tank_on_a_tree_is_weighted_by_volume_and_has_no_spray(self):
        grid = make_tree(2, lambda centre, size: size > 0.6 or (size > 0.3 and centre[0] < 0.5))
        is_left = grid.centres[:, 0] < 0.5
        for step, fraction in enumerate((np.full(len(is_left), 0.5), np.where(is_left, 1, 0.5))):
            grid.cell_data = {"f": fraction}
            self.write_file(f"run/s-{step}.vtu", grid.format_vtu())
        self.assert_command_succeeds("gnnengine-import run --out d.h5")
        self.train_model()
        results = self.evaluate("--report r.html")
        self.assert_close(results["relative_l2"]["f"]["rollout_no_change"], np.sqrt(0.25 / 1.25))
        self.assert_close(results["unweighted_mse"]["f"]["rollout_no_change"], 0.25 * is_left.mean())
        self.assert_close(results["liquid_volume"]["solver"], 0.75)
        self.assertNotIn("spray", results)
        self.assertNotRegex((self.directory / "r.html").read_text(), "(?i)spray|the exit|breakup|sauter")
        self.train_model("--set boundaries.left=inlet --overwrite")
        self.assertIn("spray", self.evaluate())


class Pictures(EvaluationTest):
    def test_selectors_show_each_predicted_field_of_a_long_channel(self):
        grid = make_triangles(3)
        x, y, _ = grid.centres.T
        grid.points[:, 0] *= 6
        velocity = np.array([np.c_[x + step, -y * step] for step in range(3)])
        scalar = np.array([1e5 + 10 * step * y for step in range(3)])
        fields = {("U", "velocity"): velocity, ("T", "state"): scalar, ("k", "input"): scalar}
        self.write_data_set(grid, [fields])
        self.train_model()
        results = self.evaluate("--report r.html")
        source = (self.directory / "r.html").read_text()
        self.assertNotIn("<img", source)
        self.assertIn(NAME_WITH_MARKUP, html.unescape(source))
        page = self.evaluate_in_page(
            "r.html",
            f"""
            const readValues = name => {{
              choose(".field", name);
              return ["solver", "prediction", "error"].map(
                source => {np.c_[x, y].tolist()}.map(([x, y]) => readValue(source, x, y)));
            }};
            const options = listOptions(".field");
            const values = options.map(readValues);
            selectFrame(0);
            const box = findCanvas("solver").getBoundingClientRect();
            return {{ options, values, earlier: readValues("U.y")[0], aspectRatio: box.width / box.height,
                      widthFraction: box.width / document.body.clientWidth }};
            """,
        )
        self.assertEqual(page["options"], ["|U|", "U.x", "U.y", "T"])
        solver, prediction, error = np.moveaxis(np.array(page["values"], float), 1, 0)
        self.assert_close(solver[:3], [np.linalg.norm(velocity[2], axis=1), *velocity[2].T], 0.01)
        self.assert_close(solver[3] - 1e5, 20 * y, 0.1)
        self.assert_close(error[1:3], prediction[1:3] - solver[1:3], 0.02)
        expected_error = results["times"][1]["unweighted_mse"]["U"]["rollout"]
        np.testing.assert_allclose(np.mean(error[0] ** 2) / 2, expected_error, rtol=0.05)
        self.assert_close(page["earlier"], -y, 0.01)
        self.assert_close(page["aspectRatio"], 6, 0.02)
        self.assertGreater(page["widthFraction"], 0.85)

    def test_octree_is_sliced_along_each_axis(self):
        for step in range(2):
            grid = make_tree(3, lambda centre, size, step=step: size > 0.6 or (size > 0.3 and centre[step] > 0.5))
            grid.cell_data = {"p": step * grid.centres @ [1, 2, 4]}
            self.write_file(f"run/s-{step}.vtu", grid.format_vtu())
        self.assert_command_succeeds("gnnengine-import run --out d.h5")
        self.train_model()
        self.evaluate("--report r.html")
        values = self.evaluate_in_page(
            "r.html",
            """return listOptions(".slice").map(name => {
                 choose(".slice", name);
                 return [name, readValue("solver", 0.1, 0.9)];
               });""",
        )
        self.assertEqual([name for name, _ in values], ["z = 0.5", "y = 0.5", "x = 0.5"])
        centres = np.array([[1, 7, 5], [1, 5, 7], [6, 2, 6]]) / 8
        self.assert_close([value for _, value in values], centres @ [1, 2, 4], 0.01)

    def test_long_runs_are_subsampled(self):
        grid = make_triangles(1)
        self.write_data_set(grid, [{("T", "state"): np.random.default_rng(0).random((301, len(grid.cells)))}])
        self.train_model()
        self.evaluate("--report r.html")
        page = (self.directory / "r.html").read_text()
        self.assertEqual(re.findall(r'"time":(\d+)', page), [str(time) for time in range(4, 301, 8)])
        self.assertEqual(max(points.count(",") for points in re.findall('<polyline points="([^"]*)', page)), 200)
