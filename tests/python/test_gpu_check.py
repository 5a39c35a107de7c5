"""How the script that tools/gpu-check packs handles failures. Its programs are shell scripts here."""

import subprocess
import time

from support import SOURCE_DIRECTORY, CommandTest

# A mock benchmark that crashes with the pipelined kernels and reports 2 ms otherwise.
CRASHING_BENCH = """
[ "${GNNENGINE_GPU_KERNELS-pipelined}" != pipelined ] || kill -SEGV $$
printf 'name,iterations,real_time,"peak_mib"\\n"model/forward/manual_time",20,2,64\\n' >benchmark.csv
"""

# A mock PyTorch peer that reports 6 ms and, like the real one, supports --wait-for-stdin.
PEER = """
import sys
if "--wait-for-stdin" in sys.argv:
    print("ready", flush=True)
    sys.stdin.readline()
print('{"ms": 6.0, "peak_mib": 256}')
"""


class GpuCheckScript(CommandTest):
    def create_package(self, bench_script):
        self.write_file("bench/mgn_peer.py", PEER)
        self.write_file("torch.py", "")
        for name, script in (("gnnengine-bench", bench_script), ("nvidia-smi", "echo a GPU")):
            self.write_file(f"bin/{name}", f"#!/bin/sh\n{script}\n")
        self.assert_command_succeeds(
            "chmod +x bin/* && tar -cJf payload.tar.xz bin bench torch.py && "
            f"cp {SOURCE_DIRECTORY}/bench/run-checks run"
        )

    def run_stages(self, arguments):
        status = self.run_command(f"PATH=$PWD/bin:$PATH ./run {arguments}").returncode
        return status, (self.directory / "report.md").read_text()

    def test_later_stages_use_the_first_configuration_that_passes(self):
        self.create_package(CRASHING_BENCH)
        status, report = self.run_stages("levels benchmark")
        self.assertEqual(status, 1)
        self.assertIn("| benchmark, full/pipelined, width 128, batch 1 | FAILED |", report)
        self.assertIn("ran with GNNENGINE_GPU_LEVEL=full GNNENGINE_GPU_KERNELS=register_tiles", report)
        self.assertIn("| forward | 512 | 1 | gnnengine | 2.000 | 64 | 1.00 |", report)

    def test_later_stages_skip_the_self_check_if_no_configuration_passes(self):
        self.create_package('[ "$GNNENGINE_GPU_SELF_CHECK" = off ]')
        status, report = self.run_stages("levels tiles")
        self.assertEqual((status, report.count("| FAILED |")), (1, 7))
        self.assertIn("ran with GNNENGINE_GPU_SELF_CHECK=off", report)

    def test_compiled_peers_start_early_and_are_timed_in_their_stage(self):
        self.create_package("true")
        status, report = self.run_stages("tiles peer")
        self.assertEqual(status, 0, report)
        for variant in ("eager", "compiled"):
            self.assertEqual(report.count(f"| {variant} | 6.000 | 256 |"), 4)

    def test_only_named_stages_run(self):
        self.create_package("true")
        self.assertEqual(self.run_command("./run tile").returncode, 2)
        status, report = self.run_stages("tiles")
        self.assertEqual((status, report.count("| passed |")), (0, 3))

    def test_timeout_ends_a_step_and_marks_the_rest(self):
        self.create_package("exec sleep 100")
        status, report = self.run_stages("--timeout 5 tiles")
        self.assertEqual(status, 1)
        self.assertRegex(report, r"16 rows \| FAILED: over \d s .*\n.*32 rows \| NOT RUN")

    def test_terminated_run_reports_the_unfinished_step(self):
        self.create_package(f"echo partial output; touch {self.directory}/started; exec sleep 100")
        with subprocess.Popen(
            ["./run", "tiles"], cwd=self.directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            while process.poll() is None and not (self.directory / "started").exists():
                time.sleep(0.05)
            process.terminate()
            process.communicate()
        self.assertRegex((self.directory / "report.md").read_text(), r"(?s)16 rows \| UNFINISHED.*\n    partial output")
