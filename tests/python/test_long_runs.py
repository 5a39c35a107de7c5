"""Checkpoints, resuming, fine-tuning, streaming and data-parallel training."""

import csv
import json
import os
import random
import shutil
import signal
import subprocess
import time
import unittest
from xml.etree import ElementTree

import h5py
import numpy as np
from support import BIN_DIRECTORY, SOURCE_DIRECTORY, CommandTest

KILL_COUNT = int(os.environ.get("GNNENGINE_KILLS", "4"))
TRAIN = (
    "gnnengine-train --device cpu --threads 1 --data d.h5 "
    f"--config {SOURCE_DIRECTORY}/docs/examples/nozzle/nozzle.toml "
    "--set mesh.cells=100 --set mesh.wall_level=6 --set model.width=8 --set model.coarse_widths=[8] "
    "--set model.coarse_blocks=[1] --set training.rollouts=5 --set training.noise=0.01"
)
HAS_MPI = shutil.which("mpirun") and b"MPI_Allreduce" in (BIN_DIRECTORY / "gnnengine-train").read_bytes()


class TrainingTest(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copy(SOURCE_DIRECTORY / "tests/data/data-set-v1.h5", self.directory / "d.h5")

    def read_arrays(self, file, group="weights"):
        with h5py.File(self.directory / file) as model:
            return np.concatenate([array[...].ravel() for array in model[group].values()])

    def assert_same_weights(self, output_directory, other_directory):
        self.assertEqual(
            self.read_arrays(f"{output_directory}/model.h5").tobytes(),
            self.read_arrays(f"{other_directory}/model.h5").tobytes(),
        )

    def start_training(self, command_line):
        """Starts `command_line` and returns its process once the training loop has begun."""
        process = subprocess.Popen(
            ["bash", "-c", "exec " + command_line],
            cwd=self.directory,
            env=self.get_environment(),
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(lambda: (process.kill(), process.communicate()))
        self.assertTrue(any(command_line.startswith("learning") for command_line in process.stderr))
        return process

    def wait_for_file(self, file):
        deadline = time.monotonic() + 120
        while not (self.directory / file).exists():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def read_files(self, output_directory):
        return {file.name: file.read_bytes() for file in (self.directory / output_directory).iterdir()}


class Checkpoints(TrainingTest):
    def test_resuming_after_random_kills_is_bitwise_identical(self):
        command_line = f"{TRAIN} --valid d.h5 --steps {100 * KILL_COUNT} --checkpoint-every 20 --resume --out"
        start_time = time.monotonic()
        self.assertIn("starts from step 0", self.assert_command_succeeds(f"{command_line} reference").stderr)
        seconds = time.monotonic() - start_time
        generator = random.Random(0)
        killed_count = 0
        for index in range(KILL_COUNT + 1):
            process = self.start_training(f"{command_line} killed")
            time.sleep(generator.uniform(0, 0.8 * seconds / KILL_COUNT))
            process.send_signal(signal.SIGKILL if index else signal.SIGTERM)
            killed_count += process.wait() == -signal.SIGKILL
        self.assertGreater(killed_count, 0)
        print(f"{killed_count} kills")
        self.assert_command_succeeds(f"{command_line} killed")
        self.assert_same_weights("killed", "reference")
        self.assertEqual(self.read_files("killed").keys(), self.read_files("reference").keys())
        with (self.directory / "killed/metrics.csv").open() as file:
            rows = list(csv.DictReader(file))
        steps = [int(row["step"]) for row in rows]
        self.assertEqual((steps, steps[-1]), (sorted(set(steps)), 100 * KILL_COUNT))
        self.assertEqual(sum(bool(row["valid_loss"]) for row in rows), 10)
        self.assertLess(float(rows[-1]["loss"]), float(rows[0]["loss"]))
        curve = ElementTree.parse(self.directory / "killed/loss.svg").find("{*}polyline")
        self.assertEqual(len(curve.get("points").split()), len(rows))

    def test_logged_seconds_include_the_last_step(self):
        self.assert_command_succeeds(f"{TRAIN} --steps 1 --out run")
        with (self.directory / "run/metrics.csv").open() as file:
            (row,) = csv.DictReader(file)
        # The bound is shorter than any training step and longer than a clock read.
        self.assertGreater(float(row["seconds"]), 1e-5)

    def test_corrupt_checkpoint_falls_back_to_the_previous_checkpoint(self):
        command_line = f"{TRAIN} --steps 20 --checkpoint-every 10 --resume --out"
        self.assert_command_succeeds(f"{command_line} reference")
        original = self.read_files("reference")
        with h5py.File(self.directory / "reference/checkpoint.h5") as file:
            offset = file["training/second_moments/decoder.second.weight"].id.get_chunk_info(0).byte_offset
        flipped = bytearray(original["checkpoint.h5"])
        flipped[offset + 1] ^= 4
        for index, corrupt_bytes in enumerate((flipped, flipped[:9000], b"")):
            self.write_file(f"{index}/checkpoint.h5", corrupt_bytes)
            self.assert_command_fails(f"{command_line} {index}", "checkpoint.h5: ", "no earlier checkpoint")
            self.write_file(f"{index}/checkpoint-previous.h5", original["checkpoint-previous.h5"])
            self.assertIn(
                "falling back to checkpoint-previous.h5", self.assert_command_succeeds(f"{command_line} {index}").stderr
            )
            self.assert_same_weights(index, "reference")
            self.assertEqual(self.read_files(str(index))["checkpoint-previous.h5"], original["checkpoint-previous.h5"])

    def test_failed_resume_reports_its_cause_and_preserves_outputs(self):
        self.assert_command_succeeds(f"{TRAIN} --steps 10 --seed 7 --out run")
        saved_files = self.read_files("run")
        command_line = f"{TRAIN} --steps 20 --out run"
        self.assert_command_fails(command_line, "pass --resume")
        self.assert_command_fails(
            f"{command_line} --resume --set model.width=16", "model.width has changed from 8 to 16"
        )
        self.assert_command_fails(f"{command_line} --resume --seed 8", "--seed has changed from 7")
        self.assert_command_fails(
            f"ulimit -f 20; {command_line} --resume", "run/checkpoint.h5: cannot write", "File too large"
        )
        self.assert_command_fails(
            f"ulimit -f 20; {command_line} --resume --set training.data_gib=1e-6", ".streamed: cannot be written"
        )
        data = (self.directory / "d.h5").read_bytes()
        with h5py.File(self.directory / "d.h5", "r+") as file:
            pressure = file["runs/train-39/frames/2/fields/p"]
            offset = pressure.id.get_chunk_info(0).byte_offset
            pressure[5] += 1
        self.assert_command_fails(f"{command_line} --resume", "d.h5: cannot resume, as this is not the data set")
        self.write_file("d.h5", data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :])
        self.assert_command_fails(f"{command_line} --resume", "d.h5: run train-39 at time 0.2: cannot read")
        self.write_file("d.h5", data[:-100])
        self.assert_command_fails(f"{command_line} --resume", "d.h5: cannot be opened (truncated")
        self.write_file("d.h5", data)
        self.assert_command_fails(f"{TRAIN} --out /proc/run", "/proc/run: cannot be written")
        self.assertEqual(self.read_files("run"), saved_files)
        extended_result = self.assert_command_succeeds(
            "gnnengine-train --device cpu --data d.h5 --steps 20 --out run --resume"
        )
        self.assertIn("training.steps changes from 10 to 20", extended_result.stderr)

    def test_released_checkpoint_reproduces_its_errors_and_resumes(self):
        shutil.copy(SOURCE_DIRECTORY / "tests/data/data-set-v2.h5", self.directory / "d.h5")
        self.write_file("run/checkpoint.h5", (SOURCE_DIRECTORY / "tests/data/checkpoint-v3.h5").read_bytes())
        self.assertIn(
            "after step 40",
            self.assert_command_succeeds("gnnengine-train --device cpu --data d.h5 --out run --resume").stderr,
        )
        for model, expected in (
            (SOURCE_DIRECTORY / "tests/data/checkpoint-v3.h5", [0.0778574, 1.312115]),
            ("run/model.h5", None),
        ):
            command_line = f"gnnengine-eval --device cpu --model {model} --data d.h5 --json"
            errors = [
                field["rollout"]
                for field in json.loads(self.assert_command_succeeds(command_line).stdout)["fields"].values()
            ]
            self.assert_close(errors, expected or [0.0766, 1.310], 1e-5 if expected else 5e-3)

    def test_output_directory_is_locked_against_a_second_training(self):
        self.start_training(f"{TRAIN} --minutes 3 --out run")
        self.assert_command_fails(
            f"{TRAIN} --steps 1 --out run --overwrite", "run: another training is using this directory"
        )
        self.assertTrue((self.directory / "run/.lock").exists())

    def test_fine_tuning_starts_from_the_model_and_records_its_provenance(self):
        self.assert_command_succeeds(f"{TRAIN} --steps 30 --seed 18446744073709551615 --out first")
        command_line = "gnnengine-train --device cpu --data d.h5 --init first/model.h5 --steps 2 --out second"
        self.assert_command_fails(f"{command_line} --set model.width=9", "model.width changed from 8 to 9")
        self.assert_command_succeeds(f"{command_line} --set training.rate=1e-5")
        change = np.abs(self.read_arrays("second/model.h5") - self.read_arrays("first/model.h5")).max()
        self.assertTrue(0 < change < 1e-3, change)
        first, second = (self.inspect(f"{output_directory}/model.h5") for output_directory in ("first", "second"))
        self.assertEqual((first["seed"], second["seed"]), (2**64 - 1, 0))
        self.assertEqual(second["started_from"], first["data_fingerprint"])
        self.assertEqual(
            first["engine_version"], self.assert_command_succeeds("gnnengine-train --version").stdout.strip()
        )

    def test_step_with_non_finite_loss_is_skipped_and_its_sample_reported(self):
        self.assert_command_succeeds(f"{TRAIN} --steps 5 --out first")
        # A pressure of 1e28 overflows the loss. --init accepts it only if it is within the model's trained range.
        with h5py.File(self.directory / "first/model.h5", "r+") as file:
            file["ranges"].attrs["field p"] = [-1e28, 1e28]
        command_line = (
            "gnnengine-train --device cpu --data d.h5 --init first/model.h5 --steps 200 --set training.batch=1"
        )
        for runs, output_directory in ((["train-39"], "some"), (["train-18", "train-39"], "all")):
            with h5py.File(self.directory / "d.h5", "r+") as file:
                for run in runs:
                    for index in range(4) if output_directory == "all" else [3]:
                        file[f"runs/{run}/frames/{index}/fields/p"][...] = (-1) ** index * 1e28
            if output_directory == "some":
                self.assertRegex(
                    self.assert_command_succeeds(f"{command_line} --out some").stderr,
                    "skipped.* with run train-39.* at time 0.2",
                )
                self.assertTrue(np.isfinite(self.read_arrays("some/checkpoint.h5", "training/second_moments")).all())
        self.assert_command_fails(
            f"{command_line} --out all", "training diverged", "from step 1 on, first with run train-"
        )
        self.assertFalse((self.directory / "all/checkpoint.h5").exists())

    def test_streaming_is_bitwise_identical(self):
        self.assert_command_succeeds(f"{TRAIN} --valid d.h5 --steps 30 --out reference")
        for gib in (1e-6, 1.5e-4):
            result = self.assert_command_succeeds(
                f"{TRAIN} --valid d.h5 --steps 30 --set training.data_gib={gib} --out {gib}"
            )
            self.assertIn("are streamed", result.stderr)
            self.assert_same_weights(gib, "reference")
            self.assertEqual(self.read_files(str(gib)).keys(), self.read_files("reference").keys())

    def test_documentation_examples(self):
        self.run_documentation_examples("docs/guides/long-runs.md")
        self.assertTrue((self.directory / "work/tuned/model.h5").exists())


@unittest.skipUnless(HAS_MPI, "built without MPI")
class Ranks(TrainingTest):
    def get_environment(self):
        # Open MPI keeps memory to the end, in modules that it has unloaded by then.
        return super().get_environment() | {"ASAN_OPTIONS": "detect_leaks=0"}

    def test_two_ranks_compute_the_same_first_gradient_as_one_rank(self):
        command_line = (
            f"{TRAIN} --steps 1 --set training.batch=3 --set training.optimiser=adam --set training.data_gib=1e-6"
        )
        self.assert_command_succeeds(f"{command_line} --out one")
        self.assertEqual(self.assert_command_succeeds(f"mpirun -n 2 {command_line} --out two").stdout, "two/model.h5\n")
        one, two = (
            self.read_arrays(f"{output_directory}/checkpoint.h5", "training/first_moments")
            for output_directory in ("one", "two")
        )
        self.assertLess(np.linalg.norm(two - one), 1e-5 * np.linalg.norm(one))

    def test_killed_rank_aborts_the_job_which_resumes_with_another_rank_count(self):
        process = self.start_training(f"mpirun -n 2 {TRAIN} --minutes 4 --checkpoint-every 5 --out run")
        self.wait_for_file("run/checkpoint-previous.h5")
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            os.kill(int(children.read().split()[-1]), signal.SIGKILL)
        self.assertNotEqual(process.wait(60), 0)
        result = self.assert_command_succeeds(f"mpirun -n 3 {TRAIN} --minutes 0.1 --resume --out run")
        self.assertRegex(result.stderr, "(?s)batch is raised from 2 to 3.*resuming after step [1-9].*each of 3 ranks")
