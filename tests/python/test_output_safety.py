"""Commands preserve their inputs and unrelated files, report write errors, and remove stale scratch files."""

import signal
import subprocess

from support import SOURCE_DIRECTORY
from wave_runs import MOCK_FAILING_FLOCK, TRAIN, WaveRunTest

PREDICT = "gnnengine-predict --device cpu --threads 1 --model model/model.h5 --from run"
EVAL = "gnnengine-eval --device cpu --threads 1 --model model/model.h5 --data data.h5"


class OutputSafetyTest(WaveRunTest):
    def setUp(self):
        super().setUp()
        self.write_data_set()
        self.assert_command_succeeds(f"{TRAIN} --steps 1 --out model")

    def list_staging_directories(self):
        return list(self.directory.glob("output/.gnnengine-*"))

    def start_prediction(self):
        """Returns a stopped prediction that has staged a frame."""
        process = self.start_command(f"{PREDICT} --steps 1000000 --out output", stderr=subprocess.DEVNULL)
        self.wait_until(lambda: any(self.directory.glob("output/.gnnengine-*/*/*.vtu")))
        process.send_signal(signal.SIGSTOP)
        return process

    def test_training_replaces_only_earlier_training_outputs(self):
        for name in ("metrics.csv", "loss.svg", "model.h5", "checkpoint.h5", "checkpoint-previous.h5"):
            self.write_file(f"in-{name}/{name}", "step,loss\n1,2\n")
            command_line = f"{TRAIN} --steps 1 --out in-{name} --overwrite"
            self.assert_fails_without_changes(command_line, f"{name}: exists, and is not an output")
        self.assert_command_succeeds(f"{TRAIN} --steps 1 --out model --overwrite; rm model/*.h5")
        self.assert_fails_without_changes(f"{TRAIN} --steps 1 --out model", "metrics.csv: already exists")
        self.assert_command_succeeds(f"{TRAIN} --steps 1 --out model --resume")

    def test_outputs_cannot_replace_inputs(self):
        self.write_file("config.toml", "import.swap_xy = true")
        self.write_file("designs.csv", "name,p1,p2,w,weight_upper,weight_lower\na,0.1,-0.1,1,1,1\n")
        self.assert_command_succeeds(
            f"ln -s model link; ln data.h5 hard.h5; {PREDICT} --steps 1 --out output; cp run/frame-0.vtu a.vtu"
        )
        nozzle_model = SOURCE_DIRECTORY / "docs/examples/nozzle/model.h5"
        for command_line, cause in (
            ("gnnengine-import run --out link/../run/frame-1.vtu", "the input run/frame-1.vtu"),
            ("gnnengine-import run --config config.toml --out config.toml", "the input config.toml"),
            ("gnnengine-import run --out a.vtu", "a VTK file"),
            ("gnnengine-import run --out model/model.h5", "is a gnnengine model"),
            (f"{TRAIN} --init link/model.h5 --out model", "the input link/model.h5"),
            (f"{EVAL} --report hard.h5", "the input data.h5"),
            (f"{PREDICT} --out new --report link/model.h5", "the input model/model.h5"),
            (f"{PREDICT.replace('--from run', '--from output/run')} --out output", "the input output/run"),
            (f"gnnengine-design sweep --model {nozzle_model} --designs designs.csv --out designs.csv", "the input"),
        ):
            self.assert_fails_without_changes(f"{command_line} --overwrite", cause)

    def test_outputs_cannot_collide(self):
        self.write_file("report.html", "")
        self.assert_command_succeeds("ln -s . link")
        for command_line, cause in (
            ("gnnengine-design sweep --model model/model.h5 --latin 1 --out a.csv --report link/a.csv", "same file"),
            (f"{PREDICT} --out output --report output/run/report.html", "lies inside the output output/run"),
            (f"{EVAL} --report report.html > report.html", "standard output is redirected"),
        ):
            self.assert_fails_without_changes(f"{command_line} --overwrite", cause)

    def test_write_errors_on_stdout_fail_the_command(self):
        for command_line in (
            "gnnengine-inspect data.h5 > /dev/full",
            f"{EVAL} --json > /dev/full",
            f"{TRAIN} --help > /dev/full",
            "gnnengine-import run --out other.h5 >&-",
        ):
            self.assert_command_fails(command_line, "standard output: cannot be written")

    def test_rerun_removes_scratch_files_of_killed_commands_only(self):
        process = self.start_prediction()
        (directory,) = self.list_staging_directories()
        rerun = "gnnengine-import run --out output/data.h5 --append"
        self.assert_command_succeeds(rerun)
        self.assertEqual(self.list_staging_directories(), [directory])
        process.kill()
        process.wait()
        host_name = (directory / ".lock").read_text()
        (directory / ".lock").write_text("another-host")
        self.assert_command_succeeds(rerun)
        self.assertEqual(self.list_staging_directories(), [directory])
        (directory / ".lock").write_text(host_name)
        self.assert_command_succeeds(rerun)
        self.assertEqual(self.list_staging_directories(), [])

    def test_commands_work_without_file_locks(self):
        self.assert_command_succeeds(
            f"{MOCK_FAILING_FLOCK};"
            f"gnnengine-import run --out data.h5 --overwrite; {TRAIN} --steps 2 --out model --resume; {EVAL}"
        )
