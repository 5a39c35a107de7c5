"""How ranks are assigned to GPUs, on emulated GPUs with a mock NCCL, and how launchers are detected."""

import shutil
import unittest

from support import BIN_DIRECTORY, SOURCE_DIRECTORY, CommandTest

CONNECT = "GNNENGINE_GPU_SELF_CHECK=off mpirun -n 2 gnnengine-connect-ranks"


@unittest.skipUnless(
    shutil.which("mpirun") and (BIN_DIRECTORY / "gnnengine-connect-ranks").exists(), "needs MPI and nccl.h"
)
class GpuAssignment(CommandTest):
    def test_each_rank_gets_its_own_gpu_and_the_id_of_rank_zero(self):
        output = self.assert_command_succeeds(f"{CONNECT} --gpus 2").stdout
        for rank in range(2):
            self.assertIn(f"rank {rank} with mock id on cuda:{rank}", output)

    def test_ranks_on_the_same_gpu_are_refused(self):
        for arguments in ("--gpus 1", "--gpus 2 --device cuda:1"):
            result = self.run_command(f"{CONNECT} {arguments}")
            self.assertNotEqual(result.returncode, 0)
            self.assertIn("2 ranks use the same GPU", result.stderr)


class LauncherDetection(CommandTest):
    def test_srun_without_pmi_is_refused(self):
        train = f"gnnengine-train --device cpu --data {SOURCE_DIRECTORY}/tests/data/data-set-v2.h5 --steps 1 --out run"
        self.assert_command_fails(f"SLURM_STEP_NUM_TASKS=4 {train}", "srun started 4 tasks without PMI", "--mpi=pmix")
        self.assert_command_succeeds(f"SLURM_STEP_NUM_TASKS=1 {train}")
