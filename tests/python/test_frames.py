"""Patches in data sets, meshes that are one cell thick, and fields that a first frame lacks."""

import h5py
import numpy as np
from support import HEXAHEDRON, SMALL_MODEL_OPTIONS, CommandTest, Grid, make_triangles

APPEND = "gnnengine-import runs --append --out data.h5"


class Patches(CommandTest):
    def write_data_set(self):
        """Writes two triangles with a lid whose speed is the frame index."""
        with h5py.File(self.directory / "data.h5", "w") as file:
            file.attrs.update(format="gnnengine data set", format_version=3)
            run = file.create_group("runs/a")
            run["patches/lid/centres"] = [[0.5, 1]]
            run["patches/lid"].attrs["type"] = "wall"
            for index in range(2):
                frame = run.create_group(f"frames/{index}")
                frame.attrs["time"] = index
                frame["fields/U"] = np.zeros((2, 2))
                frame["fields/U"].attrs["role"] = "velocity"
                frame["conditions/lid/U/values"] = [[index, 0]]
                frame["conditions/lid/U"].attrs["type"] = "dirichlet"
            run["frames/0/mesh/points"] = [[0, 0], [1, 0], [1, 1], [0, 1]]
            run["frames/0/mesh/corners"] = [[0, 1, 2], [0, 2, 3]]
            run["frames/0/mesh"].attrs["nodes"] = "cells"

    def test_inspect_lists_patches_written_by_h5py(self):
        self.write_data_set()
        condition = {"field": "U", "type": "dirichlet", "solver_type": "", "range": [0, 1]}
        expected = [{"name": "lid", "type": "wall", "faces": 1, "conditions": [condition]}]
        self.assertEqual(self.inspect("data.h5")["patches"], expected)
        table = self.assert_command_succeeds("gnnengine-inspect data.h5").stdout
        self.assertRegex(table, r"patch lid: type wall, 1 faces\n +U +dirichlet +0 +1\n")

    def test_training_selects_fields_by_sanitised_name_and_p_beside_p_rgh(self):
        self.write_data_set()
        with h5py.File(self.directory / "data.h5", "r+") as file:
            for index, frame in enumerate(file["runs/a/frames"].values()):
                for name, role in (("<T>", "state"), ("p_rgh", "pressure"), ("p", "output")):
                    frame[f"fields/{name}"] = [index, 2.0]
                    frame[f"fields/{name}"].attrs["role"] = role
        command = f"gnnengine-train --data data.h5 --out run --steps 1 {SMALL_MODEL_OPTIONS} --set fields.pressure=p"
        self.assertIn("learning U, p, _T_ from", self.assert_command_succeeds(command).stderr)

    def test_invalid_patches_are_refused(self):
        for path, values, cause in (
            ("patches/lid/centres", [[0.5, 0.5]], "not a boundary face"),
            ("patches/lid/centres", [[0.5, 1, 0]], "2 columns"),
            ("frames/1/conditions/lid/U/values", [[1, 0], [1, 0]], "2 rows for 1 faces"),
            ("frames/1/conditions/lid/U/values", [1], "expected 2 for each of 1 faces"),
            ("frames/1/conditions/floor/U/values", [1], "'floor', which is not a patch"),
        ):
            self.write_data_set()
            with h5py.File(self.directory / "data.h5", "r+") as file:
                file["runs/a"].pop(path, None)
                file["runs/a"][path] = values
            self.assert_command_fails("gnnengine-inspect data.h5", "data.h5", cause)


class Slabs(CommandTest):
    def write_run(self, name, frame_count):
        """Writes 2 x 2 cells that are 0.1 thick along y, with p and p_rgh."""
        points = np.array([(x, y, z) for y in (0.1, 0.2) for z in (0, 1, 2) for x in (0, 1, 3)])
        cells = [i + np.array([0, 3, 4, 1, 9, 12, 13, 10]) for i in (0, 1, 3, 4)]
        for index in range(frame_count):
            pressure = np.arange(4) * index
            fields = {"U": np.tile((1, 0, index), (4, 1)), "alpha.oil": [1, 0, 0, 0], "p": pressure, "p_rgh": -pressure}
            self.write_file(f"{name}/frame-{index}.vtu", Grid(points, cells, HEXAHEDRON, fields).format_vtu())

    def test_inspect_reports_integrals_of_the_file(self):
        self.write_run("runs/a", 3)
        self.assert_command_succeeds(APPEND)
        for path in ("runs/a", "data.h5"):
            run = self.inspect(path)
            self.assertEqual(run["mesh"]["upper"], [3, 2])
            self.assertIn("one cell thick (0.1)", run["inferred"][0])
            self.assert_close(run["frames"][2]["liquid_volume"], 0.1)
            self.assert_close(run["frames"][2]["liquid_centroid"], [0.5, 0.15, 0.5])
            self.assert_close(run["frames"][2]["mean_velocity"], [1, 0, 2])

    def test_version_2_data_set_and_its_model_stay_3d(self):
        self.write_run("runs/a", 2)
        self.write_file("old.toml", 'import.keep_3d = true\nfields.pressure = "p"')
        self.assert_command_succeeds(f"{APPEND} --config old.toml")
        with h5py.File(self.directory / "data.h5", "r+") as file:
            file.attrs["format_version"] = 2
            file["runs/a"].attrs["import"] = "import.swap_xy = false"
        self.assert_command_succeeds(
            f"gnnengine-train --data data.h5 --steps 1 --out model {SMALL_MODEL_OPTIONS};"
            "gnnengine-predict --model model/model.h5 --from runs/a --device cpu --out prediction"
        )
        for name, frame_count in (("runs/b", 1), ("runs/a", 3)):
            self.write_run(name, frame_count)
            self.assert_command_succeeds(APPEND)
        runs = self.inspect("data.h5")["runs"]
        self.assertEqual([(run["mesh"]["dimensions"], len(run["frames"])) for run in runs], [(3, 3), (3, 1)])
        self.assertEqual([field["name"] for field in runs[1]["fields"] if field["role"] == "pressure"], ["p"])


class AbsentFields(CommandTest):
    def write_frame(self, index, *names):
        grid = make_triangles(2)
        grid.cell_data = {name: np.ones((8, 2) if name == "U" else 8) for name in names}
        self.write_file(f"runs/a/frame-{index}.vtu", grid.format_vtu())

    def test_only_the_first_frame_may_lack_a_field_with_a_role(self):
        self.write_file("c.toml", 'fields.pressure = "p"')
        self.write_frame(0, "U")
        self.assert_command_fails("gnnengine-inspect runs --config c.toml", "frame-0.vtu: no field 'p'")
        self.assert_command_succeeds(APPEND)
        self.write_frame(1, "U", "p", "yPlus")
        self.assertIn("p is absent at t = 0", self.inspect("runs --config c.toml")["inferred"])
        self.write_frame(2, "U", "p")
        self.assert_command_succeeds(APPEND)
        absent_times = {field["name"]: field.get("absent_times") for field in self.inspect("data.h5")["fields"]}
        self.assertEqual(absent_times, {"U": None, "p": [0], "yPlus": [0, 2]})
        self.write_frame(3, "U")
        self.assert_command_fails(APPEND, "frame-3.vtu: the frame has the fields U (velocity) but")
