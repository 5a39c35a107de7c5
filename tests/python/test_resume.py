"""The result of a resumed training, the flags that go with --resume, and hangups."""

import os
import pty
import signal
import subprocess
import unittest

import h5py
from wave_runs import TRAIN, WaveRunTest

# A learning rate this high makes the last weights worse than the best ones.
UNSTABLE = f"{TRAIN} --set training.rate=0.3 --set training.final_rate=0.3 --out model"


class ResumeTest(WaveRunTest):
    def setUp(self):
        super().setUp()
        self.write_data_set()

    def read_weights(self, file="model.h5", group="weights"):
        with h5py.File(self.directory / "model" / file) as model:
            return {name: array[...].tobytes() for name, array in model[group].items()}

    def count_steps(self):
        with h5py.File(self.directory / "model/checkpoint.h5") as checkpoint:
            return checkpoint["training"].attrs["steps"]

    def test_selected_weights_are_dropped_by_steps_without_validation(self):
        self.assert_command_succeeds(f"{UNSTABLE} --steps 20 --valid data.h5")
        best_weights = self.read_weights()
        self.assertNotEqual(best_weights, self.read_weights("checkpoint.h5"))
        for options in ("", "--valid data.h5"):
            self.assert_command_succeeds(f"{UNSTABLE} --resume {options}")
            self.assertEqual(self.read_weights(), best_weights)
        self.assert_command_succeeds(f"{UNSTABLE} --steps 25 --resume")
        self.assertEqual(self.read_weights(), self.read_weights("checkpoint.h5"))

    def test_selected_weights_are_validated_again_on_resume(self):
        self.assert_command_succeeds(f"{TRAIN} --steps 2 --valid data.h5 --out model")
        early_weights = self.read_weights()
        with h5py.File(self.directory / "model/checkpoint.h5", "r+") as checkpoint:
            checkpoint["training"].attrs["best_loss"] = 0.0
        self.assert_command_succeeds(f"{TRAIN} --steps 100 --valid data.h5 --out model --resume")
        self.assertNotEqual(self.read_weights(), early_weights)

    def test_step_count_takes_effect_or_is_refused(self):
        self.assert_command_succeeds(
            f"{TRAIN} --minutes 1e-9 --out model; {TRAIN} --set training.steps=5 --out model --resume"
        )
        self.assertEqual(self.count_steps(), 5)
        for options, cause in (
            ("--steps 4", "the checkpoint has taken 5"),
            ("--minutes 1 --set training.steps=9", "--minutes excludes --set training.steps"),
            ("--steps 8 --set training.steps=9", "--steps 8 contradicts"),
        ):
            self.assert_fails_without_changes(f"{TRAIN} --out model --resume {options}", cause)

    def test_flags_without_effect_are_refused(self):
        self.assert_command_succeeds(f"for seed in 1 2; do {TRAIN} --steps 1 --seed $seed --out $seed; done")
        command_line = f"{TRAIN} --out model --resume"
        self.assert_command_succeeds(f"for count in 1 2; do {command_line} --init 1/model.h5 --steps $count; done")
        self.assert_fails_without_changes(f"{command_line} --init 2/model.h5", "did not start from --init 2/model.h5")
        for options, cause in (("--overwrite", "excludes"), ("--valid ''", "--valid: the value is empty")):
            result = self.run_command(f"{command_line} {options}")
            self.assertEqual(result.returncode, 2)
            self.assertIn(cause, result.stderr)

    @unittest.skipIf(os.environ.get("GNNENGINE_SANITIZED"), "a sanitizer cannot run under a memory limit")
    def test_oversized_network_is_refused_before_it_is_allocated(self):
        options = "--set model.width=1024 --set model.blocks=100"
        self.assert_fails_without_changes(
            f"{self.get_memory_limit_command()} {TRAIN} {options} --out model", "parameters and"
        )

    def test_sighup_from_a_closed_terminal_saves_a_checkpoint(self):
        controller, terminal = pty.openpty()
        process = self.start_command(
            f"env --default-signal=HUP {TRAIN} --minutes 4 --checkpoint-every 20 --out model", stderr=terminal
        )
        os.close(terminal)
        self.wait_until((self.directory / "model/checkpoint.h5").exists)
        os.close(controller)
        while process.poll() is None:
            process.send_signal(signal.SIGHUP)
        self.assertEqual(process.returncode, 1)
        self.assertEqual(self.read_weights(), self.read_weights("checkpoint.h5"))

    def test_training_under_nohup_survives_a_hangup_and_a_closed_log(self):
        process = self.start_command(
            f"nohup {TRAIN} --steps 300 --valid data.h5 --out model", stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        with process.stderr:
            self.assertTrue(any(line.startswith(b"learning") for line in process.stderr))
        process.send_signal(signal.SIGHUP)
        self.assertEqual(process.wait(), 0)
        self.assertEqual(self.count_steps(), 300)
