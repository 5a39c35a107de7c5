"""How the commands find and start gnnengine-vtk-reader."""

from support import BIN_DIRECTORY
from wave_runs import WaveRunTest

IMPORT = "bin/gnnengine-import run --out data.h5 --skip-damaged"


class ReaderExecutableTest(WaveRunTest):
    def setUp(self):
        super().setUp()
        self.write_run("run", range(2))
        self.assert_command_succeeds(f"mkdir bin; cp {BIN_DIRECTORY}/gnnengine-import bin")

    def test_missing_reader_is_not_reported_as_a_damaged_file(self):
        result = self.assert_command_fails(IMPORT, "bin/gnnengine-vtk-reader: is missing")
        self.assertNotIn("damaged", result.stderr)

    def test_reader_of_another_version_is_rejected(self):
        script = f"#!/bin/sh\nexec {BIN_DIRECTORY}/gnnengine-vtk-reader 0.0.0\n"
        self.write_file("bin/gnnengine-vtk-reader", script).chmod(0o755)
        self.assert_command_fails(IMPORT, "gnnengine-vtk-reader: exited with status 2 before reading a file")

    def test_reader_is_found_through_a_symlink_to_the_command(self):
        self.assert_command_succeeds(f"ln -s {BIN_DIRECTORY}/gnnengine-inspect bin; bin/gnnengine-inspect run")
