"""Stochastic models in gnnengine-predict, gnnengine-eval and gnnengine-design."""

import csv
import json

import meshio
import numpy as np
from support import SOURCE_DIRECTORY, CommandTest

EXAMPLE = SOURCE_DIRECTORY / "docs/examples/nozzle"
DATA = SOURCE_DIRECTORY / "tests/data/data-set-v1.h5"
PREDICT = f"gnnengine-predict --model run/model.h5 --design {EXAMPLE}/unseen.toml --steps 2 --device cpu"


class Guide(CommandTest):
    def test_examples_run(self):
        self.run_documentation_examples("docs/guides/ensembles.md")
        page = (self.directory / "work/ensemble.html").read_text()
        for text in ("valid-", ", member 1", "drops per frame", "spread / error"):
            self.assertIn(text, page)


class Ensembles(CommandTest):
    def setUp(self):
        super().setUp()
        self.assert_command_succeeds(
            f"gnnengine-train --data {DATA} --config {EXAMPLE}/ensemble.toml --set mesh.cells=200"
            " --set mesh.wall_level=6 --steps 60 --device cpu --out run"
        )

    def read_field(self, directory, name):
        return meshio.read(self.directory / directory / "predicted-0002.vtu").cell_data[name][0].astype(float)

    def read_rows(self, name):
        with (self.directory / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def test_predict_writes_members_with_their_mean_and_deviation(self):
        self.assert_command_succeeds(f"{PREDICT} --members 3 --seed 7 --out a; {PREDICT} --seed 7 --threads 1 --out b")
        members = np.array([self.read_field(f"a/unseen/member-{index}", "u") for index in range(3)])
        self.assertTrue(np.array_equal(members[0], self.read_field("b/unseen", "u")))
        self.assert_close(self.read_field("a/unseen", "u"), members.mean(0))
        deviations = np.sqrt(members.var(0, ddof=1).sum(1))
        self.assertGreater(deviations.max(), 1e-4)
        self.assert_close(self.read_field("a/unseen", "u_std").ravel(), deviations)

        self.assert_command_succeeds(f"{PREDICT} --members 2 --out a --overwrite")
        self.assertEqual(sorted(path.name for path in self.directory.glob("a/unseen/m*")), ["member-0", "member-1"])
        self.write_file("a/unseen/member-1/notes.txt", "")
        self.assert_command_fails(f"{PREDICT} --members 2 --out a --overwrite", "other files")

    def test_eval_scores_the_ensemble_independently_of_the_thread_count(self):
        command = f"gnnengine-eval --model run/model.h5 --data {DATA} --members 3 --device cpu --json"
        result = json.loads(self.assert_command_succeeds(command).stdout)
        self.assertEqual(result, json.loads(self.assert_command_succeeds(f"{command} --threads 1").stdout))
        self.assertEqual(result["nominal_coverage"], 0.5)
        scores = result["ensemble"]["u"]
        self.assertTrue(0 < scores["crps"] < np.sqrt(result["fields"]["u"]["rollout"]))
        self.assertTrue(0 < scores["spread_over_error"] < 1)
        lower, upper = result["liquid_volume"]["interval"]
        self.assertTrue(lower < result["liquid_volume"]["predicted"] < upper)
        for source in ("predicted", "solver"):
            counts = [row[source] for row in result["drops"].get("drop_diameters", [])]
            self.assert_close(sum(counts), result["drops"]["drop_count"][source])

    def test_studies_give_percentiles_and_include_the_spread(self):
        options = "--model run/model.h5 --time 0.1 --device cpu"
        self.assert_command_succeeds(
            f"gnnengine-design sweep {options} --latin 2 --members 2 --percentiles 0,100 --out a.csv;"
            f"gnnengine-design tolerance {options} --design {EXAMPLE}/unseen.toml --scatter w=0 --samples 3 --out b.csv"
        )
        for row in self.read_rows("a.csv"):
            mean, lower, upper = (float(row[f"liquid_volume{suffix}"]) for suffix in ("", "_p0", "_p100"))
            self.assertLess(lower, upper)
            self.assert_close(mean, (lower + upper) / 2)
        self.assertEqual(len({row["liquid_volume"] for row in self.read_rows("b.csv")}), 4)

    def test_deterministic_model_refuses_members_and_seeds(self):
        for flag in ("--members 2", "--seed 1"):
            command = PREDICT.replace("run/model.h5", f"{EXAMPLE}/model.h5")
            self.assert_command_fails(f"{command} {flag} --out a", "model.h5", "deterministic")
