"""Every input reaches the model with its precision, or is refused or reported by name."""

import json
import shutil
from dataclasses import replace
from unittest import mock

import h5py
import numpy as np
from support import (
    BIN_DIRECTORY,
    HEXAHEDRON,
    SMALL_MODEL_OPTIONS,
    SOURCE_DIRECTORY,
    CommandTest,
    Grid,
    make_tree,
    make_triangles,
)

CPU = "--device cpu --threads 1"
NOZZLE = SOURCE_DIRECTORY / "docs/examples/nozzle"
NOZZLE_RUN = BIN_DIRECTORY.parent / "example-runs/valid/valid-01"
SQUARES = make_tree(2, lambda _centre, size: size > 0.2)
X, Y, _ = SQUARES.centres.T
WALL, INLET, OUTLET = 1, 2, 3
CHANNEL_MARKER = INLET * (X < 0.1) + OUTLET * (X > 0.9)


def stack_components(*components):
    return np.column_stack(np.broadcast_arrays(*components))


def format_exactly(values):
    return " ".join(f"{value:.17g}" for value in np.ravel(values))


def create_slab(thickness):
    """Returns one layer of hexahedra of unequal widths."""
    points = np.array([(x**1.5, y, z) for z in (-0.01, thickness - 0.01) for y in (0, 1) for x in np.linspace(0, 1, 9)])
    return Grid(points, [index + np.array([0, 1, 10, 9, 18, 19, 28, 27]) for index in range(8)], HEXAHEDRON)


class InputTest(CommandTest):
    def write_run(self, name, get_fields, grid=SQUARES, times=(0, 0.1, 0.2, 0.3, 0.4)):
        """`get_fields(time)` returns a frame's cell data."""
        with mock.patch("support.format_values", format_exactly):
            for index, time in enumerate(times):
                self.write_file(
                    f"{name}/frame-{index}.vtk", replace(grid, cell_data=get_fields(time)).format_legacy(time)
                )

    def train(self, runs, config="", options="--steps 2", name="model"):
        self.write_file(f"{name}.toml", config + "\n")
        self.assert_command_succeeds(f"gnnengine-import {runs} --config {name}.toml --out {name}.h5")
        return self.assert_command_succeeds(
            f"gnnengine-train --data {name}.h5 --config {name}.toml {SMALL_MODEL_OPTIONS} {options} --out {name}"
        )

    def predict(self, options, model="model/model.h5"):
        """Returns the predicted frames' fields by name, as [frame, node], and keeps standard error in `warnings`."""
        result = self.assert_command_succeeds(
            f"gnnengine-predict --model {model} {options} {CPU} --out output --overwrite"
        )
        self.warnings = "\n".join(line for line in result.stderr.splitlines() if line.startswith("warning"))
        self.write_file("output.toml", "import.keep_3d = true")
        self.assert_command_succeeds(
            f"gnnengine-import {result.stdout.strip()} --config output.toml --out output.h5 --overwrite"
        )
        with h5py.File(self.directory / "output.h5") as file:
            (run,) = file["runs"].values()
            frames = [run[f"frames/{index}/fields"] for index in range(len(run["frames"]))]
            return {name: np.array([frame[name][:] for frame in frames], float) for name in frames[0]}

    def assert_prediction_fails(self, options, *expected_fragments, model="model/model.h5"):
        self.assert_command_fails(
            f"gnnengine-predict --model {model} {options} {CPU} --out refused", *expected_fragments
        )

    def evaluate(self, data="model.h5"):
        return json.loads(
            self.assert_command_succeeds(f"gnnengine-eval --model model/model.h5 --data {data} {CPU} --json").stdout
        )


class RoundOff(InputTest):
    def write_slab_run(self, name, noise_amplitude, thickness=0.02):
        grid = create_slab(thickness)
        x = grid.centres[:, 0]
        generator = np.random.default_rng(3)
        self.write_run(
            name, lambda t: {"U": stack_components(x + t, x * t, noise_amplitude * generator.normal(size=8))}, grid
        )

    def assert_insensitive_to_round_off(self):
        self.write_slab_run("other", 1e-14, thickness=0.020002)
        expected = self.predict("--from run")["U"]
        self.assert_close(self.predict("--from other")["U"], expected, 1e-4)
        self.assertEqual(self.warnings, "")
        self.assertLess(np.abs(expected[..., 2]).max(), 1e-15)

    def test_new_model_ignores_round_off(self):
        self.write_slab_run("run", 1e-17)
        self.train("run", "import.keep_3d = true", "--steps 10")
        self.assert_insensitive_to_round_off()

    def test_version_3_model_ignores_round_off(self):
        self.write_slab_run("run", 1e-17)
        self.train("run", "import.keep_3d = true")
        with h5py.File(self.directory / "model/model.h5", "r+") as file:
            file.attrs["format_version"] = 3
            for table in ("state", "change", "nodes", "edges"):
                file[f"normalisation/{table}/deviations"][2] = 1e-17
        self.assert_insensitive_to_round_off()


class Precision(InputTest):
    def test_offset_does_not_change_errors_or_predictions(self):
        results = []
        for mean in (1e3, 1e9):
            shutil.rmtree(self.directory / "model", ignore_errors=True)
            (self.directory / "model.h5").unlink(missing_ok=True)
            self.write_run("run", lambda t, mean=mean: {"p": mean + np.sin(5 * X + 3 * t)})
            self.train("run", options="--steps 10")
            results.append((self.evaluate()["fields"]["p"]["rollout"], self.predict("--from run")["p"] - mean))
        self.assert_close(results[1][0], results[0][0], 1e-3)
        self.assert_close(results[1][1], results[0][1], 1e-3)
        self.assert_close(np.sort(results[1][1][0]), np.sort(np.sin(5 * X)))

    def test_predictions_are_invariant_under_a_large_translation(self):
        pressures = []
        for name, origin in (("near", 0), ("far", 2**24)):
            grid = make_tree(2, lambda _centre, size: size > 0.2, lower=(origin, origin, 0))
            self.write_run(f"{name}-run", lambda t: {"p": X * t}, grid)
            self.train(f"{name}-run", name=name, options="--steps 10")
            pressures.append(self.predict(f"--from {name}-run", f"{name}/model.h5")["p"])
        self.assert_close(*pressures)

    def test_swirl_from_rest_is_predicted(self):
        self.write_run("run", lambda t: {"u": stack_components(X, Y, 10 * t)})
        self.write_run("planar", lambda t: {"u": stack_components(X, Y * t, 0)})
        self.train("run", options="--steps 50")
        self.assert_close(self.predict("--from run")["u.z"][1:].mean(axis=1), [1, 2, 3, 4], 0.1)
        self.train("planar", name="no-swirl")
        self.assert_prediction_fails("--from run/frame-2.vtk", "third component", model="no-swirl/model.h5")


class BoundaryValues(InputTest):
    def test_inlet_and_input_field_follow_the_frames(self):
        def get_fields(t):
            return {
                "u": stack_components(t * np.ones_like(X), 0),
                "heat": (1 + t * t) * np.ones_like(X),
                "marker": CHANNEL_MARKER,
            }

        self.write_run("run", get_fields)
        self.train("run", 'fields.input = "heat"\ntraining.unroll = 2', "--steps 60")
        self.write_run("sparse", get_fields, times=(0, 0.2, 0.4))
        fields = self.predict("--from sparse --steps 5")
        is_inlet = fields["marker"][0] == INLET
        self.assert_close(fields["u"][:, is_inlet, 0].mean(axis=1), [0, 0.1, 0.2, 0.3, 0.4, 0.4])
        self.assert_close(fields["heat"].mean(axis=1), [1, 1.02, 1.04, 1.1, 1.16, 1.16])
        self.assertIn("held from its last frame at time 0.4", self.warnings)
        self.assert_prediction_fails("--from run/frame-0.vtk", "for one time only")
        errors = self.evaluate()["fields"]["u"]
        # An inlet held at its initial value would give a ratio of 1/8.
        self.assertLess(errors["rollout"], 0.02 * errors["rollout_no_change"])

    def test_conserved_volume_follows_a_rising_inflow(self):
        def get_fields(t):
            fraction = np.where(X < 0.1, 1, 0.3 + (0.5 * t * t) / 0.875)
            return {"u": stack_components(t * np.ones_like(X), 0), "f": fraction, "marker": INLET * (X < 0.1)}

        self.write_run("run", get_fields)
        self.train("run", "model.conserve_liquid = true")
        volumes = self.predict("--from run")["f"].mean(axis=1)
        self.assert_close(volumes - volumes[0], 0.5 * np.linspace(0, 0.4, 5) ** 2)

    def test_interior_markers_survive_on_a_fitted_tree(self):
        marker = INLET * (np.hypot(X - 0.31, Y - 0.31) < 0.05) + WALL * (np.hypot(X - 0.69, Y - 0.69) < 0.05)
        self.write_run("run", lambda t: {"u": stack_components(t + X, 0), "marker": marker})
        self.train("run", "mesh.cells = 16\nmesh.wall_level = 3")
        fields = self.predict("--from run")
        self.assertEqual([(fields["marker"][0] == kind).sum() for kind in (INLET, WALL)], [1, 1])
        self.assert_close(fields["u"][-1, fields["marker"][0] == INLET, 0], 0.4 + 0.3125)

    def test_moving_solid_and_moving_inlet_are_refused(self):
        self.write_run("solid", lambda t: {"p": X, "cs": 1.0 * (np.abs(X - 0.3 - t) > 0.1)})
        self.write_run("inlet", lambda t: {"p": X, "marker": INLET * (X < 0.1) * (0.3 + t > Y)})
        for name, cause in (("solid", "a solid moves"), ("inlet", "an inlet or outlet moves")):
            self.assert_command_succeeds(f"gnnengine-import {name} --out {name}.h5")
            self.assert_command_fails(
                f"gnnengine-train --data {name}.h5 {SMALL_MODEL_OPTIONS} --steps 1 --out model", f"run {name}", cause
            )


class Mirror(InputTest):
    def test_parity_is_required_and_applied(self):
        fields = {
            "p": X,
            "omega": 2 + 0 * X,
            "Y": stack_components(0.2, 0.3 + 0 * X, 0.5),
            "B": stack_components(1, 2 + 0 * X),
            "T": 3 + X,
        }
        self.write_run("run", lambda _time: fields)
        self.write_file("run/design.toml", "angle = 4")
        self.assert_command_succeeds("gnnengine-import run --out data.h5")
        command = (
            f"gnnengine-train --data data.h5 {SMALL_MODEL_OPTIONS} --steps 1 --out model --set training.mirror=y "
            '--set \'fields.state=["omega", "Y", "B", "T"]\' --set model.run_values=angle'
        )
        self.assert_command_fails(command, "'B'", "training.mirror_vectors")
        command += " --set training.mirror_vectors=B --set training.mirror_scalars=Y"
        self.assert_command_fails(f"{command} --set training.mirror_pseudovectors=omega", "'angle'")
        self.assert_command_succeeds(f'{command} --set \'training.mirror_pseudovectors=["omega", "angle"]\'')
        model = self.inspect("model/model.h5")
        means = {field["name"]: field["means"] for field in model["fields"]}
        self.assert_close(means["B"] + means["Y"] + means["omega"] + means["T"], [1, 0, 0.2, 0.3, 0.5, 0, 3.5])
        self.assertEqual(model["ranges"]["design value angle"], [-4, 4])


class Settings(InputTest):
    def setUp(self):
        super().setUp()
        self.write_run("run", lambda t: {"u": stack_components(1 + t * X, 0), "p": X, "q": Y, "marker": 7 * (X < 0.1)})

    def test_varying_run_values_are_inputs_unless_the_config_lists_others(self):
        for speed in (1, 2):
            self.write_run(f"runs/{speed}", lambda t, speed=speed: {"p": speed * t * X})
            self.write_file(f"runs/{speed}/design.toml", f"speed = {speed}\nviscosity = 0.1")
        self.assertIn("run values: speed", self.train("runs").stderr)
        slow, fast = (self.predict(f"--from runs/{speed}")["p"] for speed in (1, 2))
        self.assertGreater(np.abs(slow - fast).max(), 1e-5)
        self.assertEqual(self.warnings, "")
        self.write_file("runs/2/design.toml", "speed = 3\nviscosity = 0.2")
        self.predict("--from runs/2")
        self.assertIn("speed = 3 lies outside the trained range 1 to 2", self.warnings)
        self.assertIn("viscosity = 0.2 is not an input", self.warnings)
        self.train("runs", "model.run_values = []", name="none")
        self.assertIn("run_values = []", self.inspect("none/model.h5")["config"])

    def test_import_settings_are_kept_or_refused(self):
        self.train("run", "import.swap_xy = true\nmarkers.inlet = 7")
        self.write_file("frames.toml", 'import.frames = "frame-*"\nfields.pressure = "q"')
        fields = self.predict("--from run --config frames.toml")
        self.assert_close(fields["u"][0].mean(axis=0), [0, 1])
        self.assertEqual((fields["marker"][0] == INLET).sum(), 8)
        self.assert_close(fields["p"][0, fields["marker"][0] == INLET].mean(), 0.5)
        for setting in ("model.width = 8", "fields.pressure = 'absent'"):
            self.write_file("bad.toml", setting)
            self.assert_prediction_fails("--from run --config bad.toml", setting.split()[-1].strip("'"))

        self.write_file("markers.toml", "markers.inlet = 7")
        self.assert_command_succeeds("gnnengine-import run --config markers.toml --out unswapped.h5")
        self.assert_command_fails(f"gnnengine-eval --model model/model.h5 --data unswapped.h5 {CPU}", "import.swap_xy")
        for setting in ("import.swap_xy=true", "markers.wall=5", "fields.pressure=q", "import.unstructured=true"):
            self.assert_command_fails(
                f"gnnengine-train --data unswapped.h5 {SMALL_MODEL_OPTIONS} --set {setting} --out other",
                setting.split("=")[0],
            )

    def test_boundaries_from_the_import_are_stored_in_the_model(self):
        self.write_run("unmarked", lambda t: {"u": stack_components(1 + t * X, 0)})
        self.write_file("sides.toml", 'boundaries.left = "inlet"')
        self.assert_command_succeeds("gnnengine-import unmarked --config sides.toml --out data.h5")
        self.assert_command_succeeds(f"gnnengine-train --data data.h5 {SMALL_MODEL_OPTIONS} --steps 1 --out model")
        self.assertEqual((self.predict("--from unmarked")["marker"][0] == INLET).sum(), 8)

    def test_settings_without_effect_are_refused(self):
        self.write_file("markers.toml", "markers.inlet = 7")
        self.assert_command_succeeds("gnnengine-import run --config markers.toml --out data.h5")
        for setting in ("boundaries.left=wall", "model.wall_points=3", "training.horizon=2", "training.other_weight=2"):
            command = f"gnnengine-train --data data.h5 {SMALL_MODEL_OPTIONS} --set {setting} --out model"
            self.assert_command_fails(command, f"{setting.split('=')[0]} has no effect")


class Extrapolation(InputTest):
    def test_other_units_are_refused_and_larger_values_are_reported(self):
        mesh = make_triangles(4)
        x = mesh.centres[:, 0]
        self.write_run("run", lambda t: {"p": x + t}, mesh)
        self.train("run")
        self.write_run("millimetres", lambda t: {"p": x + t}, replace(mesh, points=1000 * mesh.points))
        self.assert_prediction_fails("--from millimetres", "mean edge length", "other units")
        self.write_run("pascals", lambda _time: {"p": 1e5 * x}, mesh)
        self.assert_prediction_fails("--from pascals", "field p", "other units")
        self.write_run("stronger", lambda t: {"p": 3 * x + t}, mesh)
        self.predict("--from stronger --steps 6")
        self.assertRegex(self.warnings, r"field p = 2\.\d+ lies outside(.|\n)*step count = 6 lies outside")
        self.assert_command_succeeds("gnnengine-import stronger --out stronger.h5")
        self.assertIn("field p", self.evaluate("stronger.h5")["runs"][0]["warnings"][0])
        result = self.assert_command_succeeds(
            f"gnnengine-train --data model.h5 --valid stronger.h5 {SMALL_MODEL_OPTIONS} --steps 1 --out other"
        )
        self.assertIn("stronger.h5: run stronger: field p", result.stderr)

    def test_clock_spans_the_trained_times_and_refuses_a_frame_number(self):
        self.write_run("run", lambda t: {"p": X + np.sin(15 * t)}, times=(6.9, 7, 7.1, 7.2))
        self.train("run", "model.clock = true", "--steps 10")
        self.assert_close([row["time"] for row in self.evaluate()["times"]], [7, 7.1, 7.2])
        steps = []
        for time in (6.9, 7.1):
            self.write_run("start", lambda _time: {"p": X}, times=(time,))
            steps.append(self.predict("--from start --steps 1")["p"])
            self.assertEqual(self.warnings, "")
        self.assertGreater(np.abs(steps[0] - steps[1]).max(), 1e-5)
        self.write_file("numbered/frame-0007.vtk", replace(SQUARES, cell_data={"p": X}).format_legacy())
        self.assert_prediction_fails("--from numbered", "frame numbers")

    def test_nozzle_model_refuses_other_walls_and_other_inflow(self):
        model = NOZZLE / "model.h5"
        (self.directory / "run").mkdir()
        shutil.copy(NOZZLE_RUN / "snapshot-0.vtk", self.directory / "run")
        self.predict("--from run --steps 1", model)
        self.assertEqual(self.warnings, "")
        shutil.copy(NOZZLE / "unseen.toml", self.directory / "run/design.toml")
        self.assert_prediction_fails("--from run", "the frame's walls do not match the design parameters", model=model)

        grid = make_tree(2, lambda _centre, size: size > 0.1, lower=(0, -1.5, 0), size=3.0)
        x, y, _ = grid.centres.T
        fields = {"u": stack_components(1 + 0 * x, 0), "p": 0 * x, "f": 0 * x, "cs": 1.0 * (np.hypot(x - 1.5, y) > 0.4)}
        self.write_run("cylinder", lambda _time: fields, grid, times=(0,))
        self.assert_prediction_fails("--from cylinder", "topology", model=model)

        self.write_file("faster.toml", "geometry.inflow.velocity = [2, 0]")
        self.assert_prediction_fails(f"--design {NOZZLE}/unseen.toml --config faster.toml", "geometry", model=model)


class UnevenTimes(InputTest):
    def test_every_frame_is_scored(self):
        times = (0, 0.1, 0.15, 0.25, 0.35, 0.45, 0.55)
        self.write_run("run", lambda t: {"p": X + t}, times=times)
        self.train("run", options="--steps 40 --valid model.h5")
        (run,) = self.evaluate()["runs"]
        self.assert_close([row["time"] for row in run["times"]], times[1:])
        errors = [row["fields"]["p"] for row in run["times"]]
        self.assertEqual([error["one_step"] is None for error in errors], [False, True, False, False, False, False])
        # Without interpolation, the rollout would be off by half a step: a squared error of 2.5e-3.
        self.assertLess(errors[1]["rollout"], 2.5e-4)
        self.assertIn("1 of its 6 intervals", run["warnings"][0])
