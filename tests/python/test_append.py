"""gnnengine-import --append on runs that have grown, moved or changed."""

import shutil

import h5py
import numpy as np
from support import SOURCE_DIRECTORY, make_triangles
from wave_runs import WaveRunTest

APPEND = "gnnengine-import runs --append --out data.h5"


class AppendTest(WaveRunTest):
    def read_runs(self, file="data.h5"):
        """Returns each run's design, frames and whether it has a graph."""
        with h5py.File(self.directory / file) as data:
            return {
                name: (
                    dict(run["design"].attrs) if "design" in run else {},
                    {
                        int(index): (frame.attrs["time"], {key: array[...].tolist() for key, array in fields.items()})
                        for index, frame in run["frames"].items()
                        for fields in [frame["fields"]]
                    },
                    "graph" in run,
                )
                for name, run in data["runs"].items()
            }

    def assert_append_equals_import(self):
        self.assert_command_succeeds(
            f"{APPEND}; gnnengine-import runs --out expected.h5 --overwrite; gnnengine-inspect data.h5"
        )
        self.assertEqual(self.read_runs(), self.read_runs("expected.h5"))

    def test_grown_run_gets_its_new_frames_and_design(self):
        for name, is_tree in (("tree", True), ("triangles", False)):
            self.write_run(f"runs/{name}", [1, 3], is_tree=is_tree)
        self.assert_command_succeeds(APPEND)
        for name, is_tree in (("tree", True), ("triangles", False)):
            self.write_run(f"runs/{name}", [0, 2, 4], is_tree=is_tree)
        self.write_file("runs/tree/design.toml", "speed = 1")
        self.assert_append_equals_import()
        files = self.read_files()
        self.assert_command_succeeds(APPEND)
        self.assertEqual(self.read_files(), files)

    def test_deleted_frames_and_design_stay_in_the_data_set(self):
        self.write_run("reference/a", range(7))
        self.write_file("reference/a/design.toml", "speed = 1")
        self.assert_command_succeeds("gnnengine-import reference --out expected.h5")
        self.write_file("runs/a/design.toml", "speed = 1")
        for frame_times in ([0, 1, 2], [2, 3, 4], [5, 6]):
            self.write_run("runs/a", frame_times)
            self.assert_command_succeeds(APPEND)
            shutil.rmtree(self.directory / "runs/a")
        self.assertEqual(self.read_runs(), self.read_runs("expected.h5"))

    def test_moved_run_is_recognised_and_its_old_path_can_be_reused(self):
        self.write_run("runs/a", range(3))
        self.assert_command_succeeds(f"{APPEND}; mv runs/a runs/b")
        self.write_run("runs/b", [3])
        self.write_run("runs/a", range(3), speed=2)
        self.assert_command_succeeds(f"{APPEND}; mv runs moved; gnnengine-import moved --append --out data.h5")
        self.assertEqual({name: len(run[1]) for name, run in self.read_runs().items()}, {"a": 4, "a-2": 3})
        with h5py.File(self.directory / "data.h5") as data:
            self.assertEqual(data["runs/a"].attrs["source"].decode(), str(self.directory.resolve() / "moved/b"))

    def test_runs_that_share_one_frame_stay_separate(self):
        self.write_run("runs/a", range(3))
        self.assert_command_succeeds(f"{APPEND}; rm -r runs")
        self.write_run("runs/restart", [2, 3])
        self.write_run("runs/started", [0])
        self.assert_command_succeeds(APPEND)
        self.assertEqual(list(self.read_runs()), ["a", "restart", "started"])

    def test_changed_run_is_refused(self):
        self.write_run("runs/a", range(3))
        self.assert_command_succeeds(APPEND)
        self.write_run("runs/a", [2], speed=2)
        self.assert_fails_without_changes(APPEND, "runs/a: its field 'p' at time 2 has changed")
        self.assert_command_succeeds("rm runs/a/frame-[12].vtu; echo 'speed = 2' > runs/a/design.toml")
        self.assert_fails_without_changes(APPEND, "its design.toml has changed")
        self.assert_command_succeeds("rm runs/a/*")
        self.write_run("runs/a", [0, 3, 6])
        self.assert_fails_without_changes(APPEND, "its time step has changed")
        self.write_run("runs/a", [0, 3, 6], is_tree=True)
        self.assert_fails_without_changes(APPEND, "its mesh has changed")

    def test_frames_that_gained_a_field_are_updated(self):
        grid = make_triangles(3)
        for names in (["p"], ["p", "T"]):
            for frame_time in range(2):
                grid.point_data = dict.fromkeys(names, np.sin(grid.points[:, 0] + frame_time))
                self.write_file(f"runs/a/frame-{frame_time}.vtu", grid.format_vtu())
            self.assert_append_equals_import()

    def test_stored_settings_apply_and_contradictions_are_refused(self):
        self.write_file("swap.toml", "import.swap_xy = true")
        self.write_run("runs/a", range(2))
        self.assert_command_succeeds(f"{APPEND} --config swap.toml")
        self.write_run("runs/b", range(2), speed=2)
        self.write_file("other.toml", "import.swap_xy = false")
        self.assert_fails_without_changes(f"{APPEND} --config other.toml", "other.toml: import.swap_xy is false")
        self.assert_command_succeeds(APPEND)
        self.write_run("runs/c", range(2), speed=3)
        self.write_file("overlay.toml", 'import.frames = "frame-*"\nfields.pressure = "p"')
        self.assert_command_succeeds(
            f"{APPEND} --config overlay.toml; gnnengine-import runs --config swap.toml --out expected.h5"
        )
        self.assertEqual(self.read_runs(), self.read_runs("expected.h5"))

    def test_frames_are_appended_to_a_version_1_data_set(self):
        shutil.copy(SOURCE_DIRECTORY / "tests/data/data-set-v1.h5", self.directory / "data.h5")
        expected = self.read_runs()
        members = "train/train-39/{design.toml,snapshot-0.{2,3,4}.vtk}"
        self.assert_command_succeeds(
            f"tar -xf {SOURCE_DIRECTORY}/docs/examples/nozzle/runs.tar.xz {members}; mv train runs; {APPEND}"
        )
        runs = self.read_runs()
        self.assertEqual(runs["train-39"][1].pop(4)[0], 0.4)
        self.assertEqual(runs, expected)
