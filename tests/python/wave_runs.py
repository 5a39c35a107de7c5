"""Small runs whose frames all differ, for the tests of file handling."""

import subprocess
import time

import numpy as np
from support import SMALL_MODEL_OPTIONS, CommandTest, make_tree, make_triangles

TRAIN = f"gnnengine-train {SMALL_MODEL_OPTIONS} --data data.h5"
# Shell commands after which flock fails, as on NFS without lockd.
MOCK_FAILING_FLOCK = (
    "echo 'int flock(int file, int mode) { errno = ENOLCK; return -1; }' |"
    "cc -include errno.h -shared -fPIC -xc - -o flock.so; unset HDF5_USE_FILE_LOCKING;"
    "export LD_PRELOAD=$PWD/flock.so ASAN_OPTIONS=verify_asan_link_order=0"
)


class WaveRunTest(CommandTest):
    def write_run(self, directory, frame_times, speed=1, is_tree=False):
        """Writes a travelling wave, whose frame at time 0 does not depend on `speed`."""
        for frame_time in frame_times:
            grid = make_tree(2, lambda _, size: size > 0.3) if is_tree else make_triangles(3)
            grid.cell_data = {"p": np.sin(5 * grid.centres[:, 0] + grid.centres[:, 1] - 0.3 * speed * frame_time)}
            self.write_file(f"{directory}/frame-{frame_time}.vtu", grid.format_vtu())

    def write_data_set(self):
        self.write_run("run", range(4))
        self.assert_command_succeeds("gnnengine-import run --out data.h5")

    def read_files(self):
        return {path: path.read_bytes() if path.is_file() else None for path in self.directory.rglob("*")}

    def assert_fails_without_changes(self, command_line, *expected_fragments):
        files = self.read_files()
        self.assert_command_fails(command_line, *expected_fragments)
        self.assertEqual(self.read_files(), files)

    def start_command(self, command_line, **options):
        process = subprocess.Popen(
            ["bash", "-c", f"exec {command_line}"], cwd=self.directory, env=self.get_environment(), **options
        )
        self.addCleanup(lambda: (process.kill(), process.wait()))
        return process

    def wait_until(self, condition):
        deadline = time.monotonic() + self.timeout
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.005)
