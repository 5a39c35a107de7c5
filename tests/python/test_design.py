"""gnnengine-design, and the reports."""

import csv
import html
import json
import re
import signal
import subprocess
import time
import tomllib

import numpy as np
from support import SOURCE_DIRECTORY, CommandTest

EXAMPLE = SOURCE_DIRECTORY / "docs/examples/nozzle"
PARAMETERS = ["p1", "p2", "w", "weight_upper", "weight_lower"]
METRICS = ["penetration", "deflection", "spread", "liquid_volume", "interface_length", "sauter_diameter"]
TABLE = "name,p1,p2,w,weight_upper,weight_lower\nup,0.06,-0.19,0.7,1,1.5\ndown,0.19,-0.06,0.7,1.5,1\n"
NAME_WITH_MARKUP = "=<img src=x onerror=document.title='ran'>&\""
FIXED_RANGES_EXCEPT_WIDTH = "--range p1=0.12 p2=-0.12 weight_upper=1 weight_lower=1"


def format_design_command(command, arguments="", time_flag="--time 0.2"):
    return f"gnnengine-design {command} --model {EXAMPLE}/model.h5 --device cpu {time_flag} {arguments}"


class DesignTest(CommandTest):
    def read_rows(self, name):
        with (self.directory / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def read_column(self, name, column_name):
        return np.array([float(row[column_name]) for row in self.read_rows(name)])


class Sweeps(DesignTest):
    def test_latin_hypercube_stratifies_ranges_and_round_trips(self):
        self.assert_command_succeeds(
            format_design_command("sweep", "--latin 5 --range p1=0.1 --range w=1:2 --out a.csv")
        )
        self.assertEqual(sorted(np.floor(5 * (self.read_column("a.csv", "w") - 1))), [0, 1, 2, 3, 4])
        self.assertEqual(set(self.read_column("a.csv", "p1")), {0.1})
        for row in self.read_rows("a.csv"):
            self.assertEqual("lies outside the range" in row["warning"], float(row["w"]) > 1.5)
        self.assert_command_succeeds(format_design_command("sweep", "--designs a.csv --threads 1 --out b.csv"))
        self.assertEqual(self.read_rows("a.csv"), self.read_rows("b.csv"))
        self.assert_command_fails(format_design_command("sweep", "--latin 2 --out a.csv"), "a.csv: already exists")
        self.assert_command_fails(
            format_design_command("sweep", "--latin 2 --range width=1 --out c.csv"), "NAME is one of: p1"
        )
        self.assert_command_fails(
            format_design_command("sweep", "--latin 2 --out c.csv").replace("0.2", "0.25"),
            "multiple of the model's time",
        )

    def test_concurrent_predictions_equal_single_threaded_predictions(self):
        self.assert_command_succeeds(format_design_command("sweep", "--latin 13 --out a.csv"))
        command_line = f"gnnengine-predict --model {EXAMPLE}/model.h5 --device cpu --designs a.csv --steps 1"
        outputs = []
        for threads in (1, 3):
            self.assert_command_succeeds(
                f"{command_line} --threads {threads} --out {threads} --report {threads}/report.html"
            )
            output_directory = self.directory / str(threads)
            outputs.append(
                {file.relative_to(output_directory): file.read_bytes() for file in output_directory.rglob("*.*")}
            )
        self.assertEqual(len(outputs[0]), 13 * 3 + 1)
        self.assertTrue(outputs[0] == outputs[1])

    def test_grid_sweep_continues_after_invalid_geometries(self):
        fixed = "--range p1=0.1 p2=-0.1 weight_upper=1 weight_lower=1"
        self.assert_command_succeeds(format_design_command("sweep", f"--grid 4 {fixed} w=-0.6:1.2 --out a.csv"))
        crossed, closed, narrow, wide = self.read_rows("a.csv")
        self.assertRegex(crossed["warning"] + closed["warning"], "walls cross.*closer than the minimum gap")
        self.assertEqual(crossed["penetration"], "")
        self.assertGreater(float(narrow["penetration"]), 1.3 * float(wide["penetration"]))

    def test_spreadsheet_csv_dialects_are_read(self):
        self.write_file("clean.csv", TABLE)
        self.assert_command_succeeds(format_design_command("sweep", "--designs clean.csv --out expected.csv"))
        up, down = self.read_column("expected.csv", "deflection")
        self.assertTrue(up > 5 and down < -5, (up, down))
        semicolon_table = (
            TABLE.replace(",", ";").replace(".", ",").replace("name;p1", "Name;P1").replace("\nd", "\n;;;;;\n\nd")
        )
        quoted = re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', TABLE)
        for text in (
            "\ufeffNozzles, second try;;;;;\n" + semicolon_table.replace("\n", "\r\n"),
            quoted,
            TABLE.replace(",", "\t"),
        ):
            self.write_file("saved.csv", text)
            self.assert_command_succeeds(
                format_design_command("sweep", "--designs saved.csv --out actual.csv --overwrite")
            )
            self.assertEqual(self.read_rows("actual.csv"), self.read_rows("expected.csv"))

    def test_invalid_row_is_reported_before_any_output(self):
        for row, cause in (
            ("a,0.1,-0.1,-1,1,1", "the walls cross"),
            ("a,0.1,-0.1,0,1,1", "closer than the minimum gap"),
            ("up,0.1,-0.1,1,1,1", "used twice"),
            ("Total,0.25,-0.25,1.4,2.5,2.5", "row of sums"),
            ("../a,0.1,-0.1,1,1,1", "is not a valid directory name"),
            ('a,0.1,-0.1,"1,000",1,1', "either decimal points or decimal commas"),
        ):
            self.write_file("bad.csv", f"{TABLE}\n{row}\n")
            self.assert_command_fails(
                format_design_command("sweep", "--designs bad.csv --out a.csv"), "bad.csv: row 5: ", cause
            )
            self.assert_command_fails(
                f"gnnengine-design rerun --model {EXAMPLE}/model.h5 --designs bad.csv --arguments w --out r", cause
            )
            self.assertEqual([path.name for path in self.directory.iterdir()], ["bad.csv"])

    def test_interrupted_sweep_keeps_completed_rows(self):
        command_line = "exec " + format_design_command("sweep", "--latin 10000 --threads 1 --out a.csv")
        with subprocess.Popen(
            ["bash", "-c", command_line], cwd=self.directory, env=self.get_environment(), stderr=subprocess.PIPE
        ) as process:
            while not (self.directory / "a.csv").exists() and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            count = int(re.search(rb"a.csv contains the (\d+) completed designs", process.stderr.read())[1])
        self.assertEqual(len(self.read_column("a.csv", "sauter_diameter")), count)


class OptimisationAndTolerance(DesignTest):
    def test_constrained_optimum_is_found_and_exported_by_rerun(self):
        objective_options = (
            "--maximise penetration --subject-to 'w + p1 >= 1' --range p2=-0.1 p1=0.1 weight_upper=1 weight_lower=1"
        )
        result = self.assert_command_succeeds(
            format_design_command("optimise", f"{objective_options} --evaluations 25 --out a.csv")
        )
        self.assertNotIn("bound", result.stderr)
        best = self.read_rows("a.csv")[-1]
        self.assertTrue(best["name"] == "best" and 0.9 <= float(best["w"]) < 0.91, best)
        rerun = f"gnnengine-design rerun --model {EXAMPLE}/model.h5 --designs a.csv --name best --out runs"
        self.assert_command_succeeds(rerun)
        self.assert_command_fails(rerun, "runs/best: already exists")
        self.assertEqual(
            (self.directory / "runs/best/arguments").read_text().split(), [best[name] for name in PARAMETERS]
        )
        saved = tomllib.loads((self.directory / "runs/best/design.toml").read_text())
        self.assertEqual(saved, {name: float(best[name]) for name in PARAMETERS})

    def test_concurrent_local_searches_keep_the_budget_at_any_thread_count(self):
        objective_options = (
            "--minimise '(w - 1.1)^2 + penetration / 100' --range p2=-0.1 p1=0.1 weight_upper=1 weight_lower=1"
        )
        for threads in (1, 3):
            command_line = format_design_command(
                "optimise", f"{objective_options} --evaluations 42 --threads {threads} --out {threads}.csv"
            )
            self.assert_command_succeeds(command_line.replace("--time 0.2", "--time 0.1"))
        self.assertEqual(self.read_rows("1.csv"), self.read_rows("3.csv"))
        *trials, best = self.read_column("1.csv", "w")
        self.assertEqual(len(trials), 42)
        # The first batch after the 15 Latin points holds the initial step of two searches.
        starts = [np.flatnonzero(np.isclose(abs(np.array(trials[:15]) - trial), 0.15)) for trial in trials[15:17]]
        self.assertEqual(len(set(np.concatenate(starts))), 2)
        self.assert_close(best, 1.1, 0.01)

    def test_target_is_reached_and_infeasible_constraint_is_reported(self):
        self.assert_command_succeeds(
            format_design_command("optimise", "--target penetration=0.25 --evaluations 45 --out a.csv")
        )
        self.assert_close(self.read_column("a.csv", "penetration")[-1], 0.25, 5e-4)
        self.assertEqual({row["warning"] for row in self.read_rows("a.csv")}, {""})
        self.assert_command_fails(
            format_design_command("optimise", "--minimise w --subject-to 'spread < 0' --evaluations 10 --out b.csv"),
            "none of the",
        )
        self.assert_command_fails(
            format_design_command("optimise", "--minimise size --out c.csv"), '"size"', "sauter_diameter"
        )

    def test_tolerance_prints_the_percentiles_of_its_samples(self):
        command_line = format_design_command(
            "tolerance", f"--design {EXAMPLE}/unseen.toml --scatter w=2% --samples 40 --out a.csv"
        )
        printed_rows = {
            command_line.split()[0]: command_line.split()[1:]
            for command_line in self.assert_command_succeeds(command_line).stdout.splitlines()
        }
        nominal, *samples = self.read_column("a.csv", "penetration")
        self.assert_close(
            np.float64(printed_rows["penetration"]), [nominal, *np.percentile(samples, [5, 25, 50, 75, 95])], 1e-4
        )
        widths = self.read_column("a.csv", "w")
        self.assertTrue(0.014 < np.std(widths[1:] / widths[0]) < 0.026)
        self.assertEqual(len(set(self.read_column("a.csv", "p1"))), 1)


class Clipping(DesignTest):
    """The domain ends 2.3 past the exit. The jet of w = 0.5 gets there first, and that of w = 1.5 not by t = 2.5."""

    def test_default_time_is_the_last_step_before_any_spray_is_clipped(self):
        # The designs run from wide to narrow, so the narrow one restarts the table.
        self.write_file("d.csv", TABLE.splitlines()[0] + "\nwide,0.12,-0.12,1.5,1,1\nnarrow,0.12,-0.12,0.5,1,1\n")
        result = self.assert_command_succeeds(format_design_command("sweep", "--designs d.csv --out default.csv", ""))
        chosen_time = self.read_column("default.csv", "time")[0]
        self.assertIn(f"t = {chosen_time:g}, the last step", result.stderr)
        wide, narrow = self.read_column("default.csv", "penetration")
        self.assertTrue(wide < 1 and 2 < narrow < 2.25, (wide, narrow))
        self.assert_command_succeeds(
            format_design_command("sweep", "--designs d.csv --out same.csv", f"--time {chosen_time}")
        )
        self.assertEqual(self.read_rows("default.csv"), self.read_rows("same.csv"))

        result = self.assert_command_succeeds(
            format_design_command(
                "sweep", "--designs d.csv --out later.csv --report later.html", f"--time {chosen_time + 0.1}"
            )
        )
        wide_row, narrow_row = self.read_rows("later.csv")
        self.assertGreater(float(wide_row["penetration"]), wide)
        self.assertEqual([narrow_row[name] for name in METRICS], [""] * len(METRICS))
        self.assertIn("edge of the domain", narrow_row["warning"])
        self.assertRegex(result.stderr, "1 of 2 designs .* have no metrics .* narrow")
        self.assertNotIn("the highest", (self.directory / "later.html").read_text())

    def test_default_time_is_the_trained_time_if_no_spray_is_clipped(self):
        self.assert_command_succeeds(
            format_design_command("sweep", f"--latin 1 {FIXED_RANGES_EXCEPT_WIDTH} w=1.5 --out a.csv", "")
        )
        self.assertEqual(self.read_rows("a.csv")[0]["time"], "2.5")

    def test_optimise_maximises_penetration_and_reports_the_active_bound(self):
        objective_options = f"--maximise penetration --evaluations 10 {FIXED_RANGES_EXCEPT_WIDTH} w=0.5:0.9"
        result = self.assert_command_succeeds(
            format_design_command("optimise", f"{objective_options} --out a.csv --report a.html", "")
        )
        self.assertLess(self.read_column("a.csv", "w")[-1], 0.504)
        self.assertLess(max(self.read_column("a.csv", "penetration")), 2.25)
        self.assertEqual(len(set(self.read_column("a.csv", "time"))), 1)
        page = (self.directory / "a.html").read_text()
        for text in (result.stderr, page):
            self.assertIn("w at its lower bound 0.5", text)
        # The animation goes on to t = 2.5, but each metric's curve ends at the study's time.
        step_count = round(10 * self.read_column("a.csv", "time")[0])
        point_counts = {len(points.split()) for points in re.findall(r'<polyline points="([^"]+)', page)}
        self.assertLessEqual(point_counts, {step_count, step_count + 1})
        self.assertTrue(point_counts)

    def test_optimise_and_tolerance_refuse_a_time_that_clips_a_design(self):
        self.write_file("narrow.toml", "p1 = 0.12\np2 = -0.12\nw = 0.5\nweight_upper = 1\nweight_lower = 1\n")
        scatter = "--design narrow.toml --scatter w=1% --samples 2"
        for command, arguments in (
            ("optimise", f"--maximise penetration --evaluations 10 {FIXED_RANGES_EXCEPT_WIDTH} w=0.5:0.6"),
            ("tolerance", scatter),
        ):
            command_line = format_design_command(command, f"{arguments} --threads 1 --out {command}.csv", "--time 1.8")
            self.assert_command_fails(command_line, "--time 1.8", "edge of the domain")
        self.assert_command_succeeds(format_design_command("tolerance", f"{scatter} --out default.csv", ""))
        penetrations = self.read_column("default.csv", "penetration")
        self.assertTrue(len(penetrations) == 3 and max(penetrations) < 2.25, penetrations)


class Inputs(DesignTest):
    def test_extrapolation_is_reported_by_name(self):
        result = self.assert_command_succeeds(
            format_design_command("sweep", f"--latin 1 {FIXED_RANGES_EXCEPT_WIDTH} w=1.6 --out a.csv", "--time 2.6")
        )
        for text in (result.stderr, self.read_rows("a.csv")[0]["warning"]):
            self.assertIn("w = 1.6 lies outside the range 0.5 to 1.5", text)
            self.assertIn("--time 2.6 lies past the trained time 2.5", text)

    def test_flags_without_effect_are_refused(self):
        self.write_file("d.csv", TABLE)
        self.write_file("zero.toml", "p1 = 0.12\np2 = 0\nw = 1\nweight_upper = 1\nweight_lower = 1\n")
        for command, arguments, cause in (
            ("sweep", "--grid 2 --seed 1", "deterministic"),
            ("sweep", "--designs d.csv --seed 1", "deterministic"),
            ("sweep", "--designs ''", "--designs: the value is empty"),
            ("sweep", "--latin 1 --report ''", "--report: the value is empty"),
            ("sweep", "--latin 1 --range w=1 w=1.2", "duplicate range for w"),
            ("sweep", f"--latin 2 {FIXED_RANGES_EXCEPT_WIDTH} w=1", "fixed every parameter"),
            ("tolerance", "--design zero.toml --scatter w=1% w=2%", "duplicate standard deviation for w"),
            ("tolerance", "--design zero.toml --scatter p2=1%", "the nominal p2 is 0"),
        ):
            result = self.run_command(format_design_command(command, f"{arguments} --out a.csv"))
            self.assertIn(result.returncode, (1, 2), arguments)
            self.assertIn(cause, result.stderr)

    def test_columns_of_fixed_inputs_are_refused(self):
        header = TABLE.splitlines()[0]
        rerun = f"gnnengine-design rerun --model {EXAMPLE}/model.h5 --designs d.csv --out runs"

        def write_table(column_name, second_width=1.2):
            self.write_file("d.csv", f"{header},{column_name}\na,0.1,-0.1,1,1,1,1\nb,0.1,-0.1,{second_width},1,1,3\n")

        for column_name in ("inletVelocity", "Re", "Ux", "f", "upper", "time", "W", "velocity"):
            write_table(column_name)
            self.assert_command_fails(rerun, f"d.csv: column '{column_name}'")
        self.assert_command_fails(format_design_command("sweep", "--designs d.csv --out a.csv"), "column 'velocity'")
        self.assert_command_fails(
            f"gnnengine-predict --model {EXAMPLE}/model.h5 --designs d.csv --out p", "column 'velocity'"
        )
        write_table("swirl", second_width=1)
        self.assert_command_fails(rerun, "column 'swirl' differs between rows with equal parameters")
        for column_name, second_width in (
            ("drag", 1.2),
            ("measured velocity", 1.2),
            ("#velocity", 1),
            ("id", 1),
            ("", 1),
        ):
            write_table(column_name, second_width)
            self.assert_command_succeeds(f"{rerun} && rm -r runs")

    def test_ambiguous_thousands_separator_is_refused(self):
        self.write_file("d.csv", TABLE.splitlines()[0] + '\na,1,-1,1,1,"1,500"\n')
        self.assert_command_fails(
            format_design_command("sweep", "--designs d.csv --out a.csv"), "d.csv: the comma in '1,500'"
        )

    def test_names_round_trip_through_a_result_table_and_must_be_utf8(self):
        table = TABLE.replace("\nup,", "\n-5deg,").replace("down", "Düse")
        self.write_file("d.csv", table)
        self.assert_command_succeeds(format_design_command("sweep", "--designs d.csv --out a.csv"))
        self.assert_command_succeeds(
            f"gnnengine-design rerun --model {EXAMPLE}/model.h5 --designs a.csv --name=-5deg --name Düse --out r"
        )
        self.assertEqual({path.name for path in (self.directory / "r").iterdir()}, {"-5deg", "Düse"})
        self.write_file("d.csv", table.encode("cp1252"))
        self.assert_command_fails(
            format_design_command("sweep", "--designs d.csv --out b.csv"), "d.csv: line 3 is not UTF-8"
        )


class Reports(DesignTest):
    def test_design_names_are_escaped_in_html(self):
        self.write_file("d.csv", TABLE.replace("down", '"{}"'.format(NAME_WITH_MARKUP.replace('"', '""'))))
        self.assert_command_succeeds(format_design_command("sweep", "--designs d.csv --out a.csv --report a.html"))
        self.assert_command_succeeds(
            f"gnnengine-predict --model {EXAMPLE}/model.h5 --designs d.csv --steps 1 --out p --report b.html"
        )
        self.assertEqual(self.read_rows("a.csv")[1]["name"], "'" + NAME_WITH_MARKUP)
        # The files come first, because render_page skips the rest of the test without Chromium.
        for read_page in (lambda name: (self.directory / name).read_text(), lambda name: self.render_page(name, "")):
            for name in ("a.html", "b.html"):
                page = read_page(name)
                self.assertNotIn("<img", page)
                self.assertIn(NAME_WITH_MARKUP, html.unescape(page))

    def test_eval_compares_spray_metrics_and_slider_selects_the_time(self):
        self.assert_command_succeeds(f"tar -xf {EXAMPLE}/runs.tar.xz valid; gnnengine-import valid --out d.h5")
        command_line = f"gnnengine-eval --model {EXAMPLE}/model.h5 --data d.h5 --json --report r.html"
        row_at_time_one = json.loads(self.assert_command_succeeds(command_line).stdout)["runs"][0]["times"][9]
        self.assertLess(row_at_time_one["spray"]["deflection"]["error"], 0.5)
        self.assertLess(row_at_time_one["spray"]["penetration"]["relative_error"], 0.02)
        self.assert_close(
            row_at_time_one["solver"]["breakup_length"], row_at_time_one["spray"]["penetration"]["solver"], 0.02
        )
        slider_script = "s = document.querySelector('input'); s.value = 9; s.dispatchEvent(new Event('input'))"
        page = self.render_page("r.html", slider_script)
        self.assertIn("<output>t = 1</output>", page)
        for label in ("penetration", "Sauter diameter", "breakup length"):
            self.assertIn(f"{label}</text>", page)

    def test_documentation_examples(self):
        self.run_documentation_examples("docs/guides/design.md")
        self.assertTrue((self.directory / "work/runs/best/arguments").exists())
