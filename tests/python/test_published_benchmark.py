"""Tests tools/published_benchmark.py and the two example configs on synthetic files in the authors' layouts."""

import pickle

import meshio
import numpy as np
import scipy.io
from support import SOURCE_DIRECTORY, CommandTest, make_triangles


class PublishedBenchmark(CommandTest):
    def setUp(self):
        super().setUp()
        self.grid = make_triangles(4)
        self.generator = np.random.default_rng(0)

    def predict_test_runs(self, name):
        config = SOURCE_DIRECTORY / f"docs/examples/{name}/config.toml"
        self.assert_command_succeeds(
            f"published_benchmark.py convert {name} source runs;"
            f"gnnengine-import runs/train --config {config} --out d.h5;"
            f"gnnengine-train --data d.h5 --config {config} --steps 2 --device cpu --out model;"
            "gnnengine-predict --model model/model.h5 --from runs/test --device cpu --out predicted"
        )

    def get_score(self, name):
        return float(self.run_command(f"published_benchmark.py score {name} source predicted").stdout.split()[1])

    def read_point_data(self, path):
        return meshio.read(self.directory / path).point_data

    def test_pipe_turbulence_scores_the_mean_relative_error_of_the_last_quarter(self):
        inputs, outputs = self.generator.random((2, 8, len(self.grid.points)))
        arrays = {"nodes": self.grid.points[:, :2], "elements": np.array(self.grid.cells) + 1}
        with (self.directory / "source").open("wb") as file:
            scipy.io.savemat(file, arrays | {"Input": inputs, "Output": outputs})
        self.predict_test_runs("pipe-turbulence")
        self.assertEqual([path.name for path in self.directory.glob("runs/test/pair006/*.vtu")], ["flow_0.vtu"])
        errors = []
        for index in (6, 7):
            speed = self.read_point_data(f"predicted/pair00{index}/predicted-0001.vtu")["speed"].ravel()
            errors.append(np.linalg.norm(speed - outputs[index]) / np.linalg.norm(outputs[index]))
        self.assert_close(self.get_score("pipe-turbulence"), np.mean(errors), 1e-3)

    def test_naca0012_scores_the_error_in_units_of_half_the_training_range(self):
        lines = ["NDIME= 2", f"NELEM= {len(self.grid.cells)}"]
        lines += [f"5 {a} {b} {c} {index}" for index, (a, b, c) in enumerate(self.grid.cells)]
        lines += [f"NPOIN= {len(self.grid.points)}"]
        lines += [f"{x} {y} {index}" for index, (x, y, _) in enumerate(self.grid.points)]
        lines += ["NMARK= 2", "MARKER_TAG= airfoil", "MARKER_ELEMS= 1", "3 0 1"]
        lines += ["MARKER_TAG= farfield", "MARKER_ELEMS= 1", "3 3 4", ""]
        self.write_file("source/mesh_fine.su2", "\n".join(lines))
        self.write_file("source/train_max_min.pkl", pickle.dumps([[2, 3, 7], [0, -1, -1]]))
        for split, aoa, mach in (("train", -2.0, 0.2), ("train", 2.0, 0.4), ("test", 1.0, 0.3)):
            values = self.generator.random((3, len(self.grid.points)), np.float32)
            path = f"source/outputs_{split}/outputs_re_None_aoa_{aoa}_mach_{mach}.pkl"
            self.write_file(path, pickle.dumps(list(values), protocol=3))
        self.predict_test_runs("naca0012")
        inputs = self.read_point_data("runs/test/aoa+01_mach0.30/flow_0.vtu")
        self.assertEqual(list(inputs), ["marker"])
        self.assertEqual(inputs["marker"][:6].tolist(), [1, 1, 0, 5, 5, 0])
        fields = self.read_point_data("predicted/aoa+01_mach0.30/predicted-0000.vtu")
        errors = np.column_stack([fields["velocity"][:, :2], fields["pressure"]]) - values.T
        self.assert_close(self.get_score("naca0012"), np.sqrt(np.mean(np.square(errors / [1, 2, 4]))), 1e-3)

    def test_a_pickle_of_another_class_is_refused(self):
        self.write_file("source/train_max_min.pkl", pickle.dumps(print))
        self.assert_command_fails("published_benchmark.py convert naca0012 source runs", "builtins.print")
