"""OpenFOAM cases, which Debian's blockMesh, decomposePar and icoFoam create and solve."""

import os
import re
import shutil
import unittest

import h5py
import numpy as np
from support import SMALL_MODEL_OPTIONS, SOURCE_DIRECTORY, CommandTest

MAKE_CASE = SOURCE_DIRECTORY / "docs/examples/openfoam/make-case"
HEADER = "FoamFile {{ version 2.0; format {}; class {}; object {}; {} }}\n"
RAMP = "table ((0 0.015) (0.12 0.035))"
UPPER_WALL = "type fixedValue; value uniform (0.5 0 0);"
CODED_WALL = "type codedFixedValue; value uniform (0 0 0); name wall; code #{ operator==(vector(1, 0, 0)); #};"


def parse_field(text, key, component_count=3):
    """Returns the rows of the first uniform or nonuniform entry `key` in an ASCII file."""
    form, body = re.search(rf"\b{key}\s+(uniform|nonuniform)([^;]*);", text).groups()
    numbers = body if form == "uniform" else body.partition("(")[2]
    return np.array(re.sub("[()]", " ", numbers).split(), float).reshape(-1, component_count)


@unittest.skipUnless(shutil.which("icoFoam"), "OpenFOAM is not installed")
class CaseTest(CommandTest):
    def get_environment(self):
        return {"WM_PROJECT_DIR": "/usr/share/openfoam"} | super().get_environment()

    def make_case(self, name, inflow="0.02", end_time=0.1):
        self.assert_command_succeeds(f"{MAKE_CASE} {name} '{inflow}'")
        self.replace_text(f"{name}/system/controlDict", "endTime 0.5;", f"endTime {end_time}; writePrecision 12;")

    def copy_case(self, source, destination):
        shutil.copytree(self.directory / source, self.directory / destination)

    def solve_cases(self, *names):
        self.assert_command_succeeds("\n".join(f"icoFoam -case {name} >{name}/log" for name in names))

    def decompose_case(self, name, options=""):
        settings = "numberOfSubdomains 3; method simple; simpleCoeffs { n (1 3 1); delta 0.001; }"
        self.write_file(f"{name}/system/decomposeParDict", HEADER.format("ascii", "dictionary", "d", "") + settings)
        self.assert_command_succeeds(f"decomposePar -case {name} {options}")

    def read_file(self, name):
        return (self.directory / name).read_text()

    def replace_text(self, name, old_text, new_text):
        text = self.read_file(name)
        self.assertIn(old_text, text)
        self.write_file(name, text.replace(old_text, new_text))

    def import_runs(self, path):
        self.assert_command_succeeds(f"gnnengine-import {path} --out data.h5 --overwrite")
        return self.enterContext(h5py.File(self.directory / "data.h5"))["runs"]

    def assert_same_arrays(self, actual, expected):
        if isinstance(expected, h5py.Dataset):
            return self.assert_close(actual[()], expected[()], 1e-9)
        self.assertEqual(list(actual), list(expected), actual.name)
        for name in expected:
            self.assert_same_arrays(actual[name], expected[name])


class Reading(CaseTest):
    def write_wide_labels(self, name):
        """Converts the faces, owners and neighbours of an ASCII case to binary with 64-bit labels."""

        def format_labels(labels):
            return b"%d\n(" % len(labels) + np.array(labels, "<i8").tobytes() + b")\n"

        for file in ("faces", "owner", "neighbour"):
            path = f"{name}/constant/polyMesh/{file}"
            labels = np.array(re.findall(r"\d+", self.read_file(path).partition("}")[2]), int)[1:]
            lists = (
                [range(0, len(labels) // 5 * 4 + 1, 4), labels.reshape(-1, 5)[:, 1:].ravel()]
                if file == "faces"
                else [labels]
            )
            header = HEADER.format(
                "binary", "faceCompactList" if file == "faces" else "labelList", file, 'arch "LSB;label=64;scalar=64";'
            )
            self.write_file(path, header.encode() + b"".join(map(format_labels, lists)))

    def test_all_storage_forms_give_the_same_run(self):
        self.make_case("cases/ascii", RAMP)
        self.copy_case("cases/ascii", "cases/binary")
        self.replace_text("cases/binary/system/controlDict", "writePrecision", "writeFormat binary; writePrecision")
        self.assert_command_succeeds("blockMesh -case cases/binary")
        self.solve_cases("cases/ascii", "cases/binary")
        for name in ("compressed", "wide-labels", "backups"):
            self.copy_case("cases/ascii", f"cases/{name}")
        self.write_wide_labels("cases/wide-labels")
        self.copy_case("cases/binary", "cases/decomposed")
        self.decompose_case("cases/decomposed", "-time 0:")
        self.copy_case("cases/decomposed", "cases/processors-only")
        self.assert_command_succeeds("""cd cases
            gzip -r compressed/0* compressed/constant/polyMesh
            rm -r decomposed/0.* processors-only/0* processors-only/constant/polyMesh
            cp -r backups/0.1 backups/0.orig
            for name in U.orig U_0 U~ U.first; do cp backups/0.1/U backups/0.05/$name; done
            sed 's/object p/object omega/' backups/0/p >backups/0/omega""")
        paths = sorted(self.directory.rglob("*"))
        runs = self.import_runs("cases")
        self.assertEqual([path for path in sorted(self.directory.rglob("*")) if path.name != "data.h5"], paths)
        self.assertEqual(len(runs), 7)
        self.assertEqual(list(runs["ascii/frames"]), ["0", "1", "2"])
        self.assertGreater(np.ptp(runs["ascii/frames/2/fields/U"][:, 0]), 0.1)
        for name in runs:
            with self.subTest(name):
                for path in (f"{frame}/{group}" for frame in range(3) for group in ("fields", "conditions")):
                    self.assert_same_arrays(runs[f"{name}/frames/{path}"], runs[f"ascii/frames/{path}"])

    def test_foam_file_is_the_run_of_its_directory(self):
        self.make_case("channel")
        self.write_file("channel/design.toml", "nu = 0.02\n")
        self.write_file("channel/0/T", self.read_file("channel/0/p"))
        self.write_file("channel/view.foam", "")
        run = self.inspect("channel/view.foam")
        self.assertEqual(run, self.inspect("channel"))
        self.assertEqual((run["name"], run["design"]), ("channel", {"nu": 0.02, "transportProperties.nu": 0.02}))
        roles = {field["name"]: field["role"] for field in run["fields"]}
        self.assertEqual(roles, {"U": "velocity", "p": "pressure", "T": "state"})

    def test_unsupported_and_corrupt_cases_are_refused(self):
        self.make_case("source")
        self.solve_cases("source")
        self.decompose_case("source", "-latestTime")
        edits = {
            "cp -r constant/polyMesh 0.1": "moving and changing meshes",
            "echo 'dynamicFvMesh dynamicRefineFvMesh;' >constant/dynamicMeshDict": "dynamicMeshDict",
            "mkdir constant/solid; cp -r constant/polyMesh constant/solid": "multi-region",
            "mkdir -p processors3/0.15": "collated",
            "rm -r 0.1 processor2": "not a decomposition",
            "mv 0 0.orig; rm -r 0.05 0.1 processor*": "copy 0.orig to 0",
            "truncate -s 2000 0.05/U": "0.05/U:",
            "truncate -s 2000 constant/polyMesh/owner": "constant/polyMesh",
            "gzip 0.05/p; truncate -s 600 0.05/p.gz": "truncated",
            "sed -i 's/Rate 0.02/Rate #calc \"2*0.01\"/' 0/U": "'volumetricFlowRate' depends on #calc",
            "sed -i 's/Rate 0.02/Rate $rate/' 0/U": "$rate, which is not defined",
            "sed -i /lowerWall/d 0/U": "patch lowerWall: boundaryField has no entry",
            "echo '#include \"U\"' >>0/U": "too many #include",
        }
        for index, (edit, expected_message) in enumerate(edits.items()):
            with self.subTest(edit):
                self.copy_case("source", f"case-{index}")
                self.assert_command_succeeds(f"cd case-{index}; {edit}")
                result = self.assert_command_fails(f"gnnengine-inspect case-{index}")
                self.assertIn(expected_message, result.stderr)


class Conditions(CaseTest):
    def test_prescribed_values_equal_those_of_the_solver(self):
        wave = "frequency 3; amplitude 2; scale (0.1 0 0); level (0.3 0 0); t0 0.01;"
        functions = [
            "table ((0 (0 0 0)) (0.07 (1 0 0)))",
            "table ((0 (0 0 0)) (0.03 (1 0 0))); outOfBounds repeat",
            "{ type table; uniformValue table ((0 (1 0 0)) (1 (0 0 0))); }",
            "polynomial (((1 0 0) (0 0 0)) ((9 0 0) (2 1 1)))",
            f"sine; {wave}",
            f"square; uniformValueCoeffs {{ {wave} markSpace 0.2; }}",
            "{ type scale; scale { type halfCosineRamp; start 0.02; duration 0.1; } value (1 0 0); }",
        ]
        conditions = [f"type uniformFixedValue; uniformValue {function};" for function in functions] + [
            "type rotatingWallVelocity; origin (0.2 0 0); axis (0 0 2); omega table ((0 1) (1 5));",
            "type translatingWallVelocity; U (1 2 0); value uniform (0 0 0);",
            "type flowRateInletVelocity; volumetricFlowRate 0.01; value uniform (0 0 0);",
        ]
        self.make_case("source")
        names = [f"cases/case-{index}" for index in range(len(conditions))]
        for name, condition in zip(names, conditions, strict=True):
            self.copy_case("source", name)
            self.replace_text(f"{name}/0/U", UPPER_WALL, condition.replace("};", "}"))
        self.solve_cases(*names)
        # Copies of the initial files must give the values of the solved times.
        for name in names:
            self.copy_case(name, f"{name}-initial")
            self.assert_command_succeeds(f"cd {name}-initial; for time in 0.05 0.1; do cp 0/* $time; done")
        runs = self.import_runs("cases")
        for name, condition in zip(names, conditions, strict=True):
            for frame, time in ((1, "0.05"), (2, "0.1")):
                expected = parse_field(self.read_file(f"{name}/{time}/U").partition("upperWall")[2], "value")
                for run in (os.path.basename(name), os.path.basename(name) + "-initial"):
                    with self.subTest(condition, time=time, run=run):
                        actual = runs[f"{run}/frames/{frame}/conditions/upperWall/U/values"][()]
                        self.assert_close(actual, np.broadcast_to(expected[:, :2], (12, 2)), 1e-9)

    def test_normal_velocity_and_turbulence_inlets(self):
        self.make_case("case")
        self.replace_text(
            "case/0/U", "flowRateInletVelocity;", "surfaceNormalFixedValue; refValue uniform -4; ramp 0.5;"
        )
        conditions = {
            "k": "turbulentIntensityKineticEnergyInlet; intensity 0.1",
            "epsilon": "turbulentMixingLengthDissipationRateInlet; mixingLength 0.5",
            "omega": "turbulentMixingLengthFrequencyInlet; mixingLength 0.5",
        }
        for field, condition in conditions.items():
            self.write_file(f"case/0/{field}", self.read_file("case/0/p").replace("zeroGradient", condition))
        actual = self.import_runs("case")["case/frames/0/conditions"]
        k = 1.5 * (0.1 * 2) ** 2
        expected = {"U": [2, 0], "k": k, "epsilon": 0.09**0.75 * k**1.5 / 0.5, "omega": k**0.5 / (0.09**0.25 * 0.5)}
        for field, value in expected.items():
            self.assert_close(actual[f"inlet/{field}/values"], [value] * 8)

    def test_includes_macros_groups_and_patterns(self):
        self.make_case("case")
        self.write_file("case/0/include/settings", "inflow { level 3; } level 4; base { type fixedGradient; }")
        body = """#include "include/settings"
            #includeIfPresent "missing"
            unused #calc "1 + 1";
            internalField uniform ${inflow.level};
            boundaryField {
                #includeEtc "caseDicts/setConstraintTypes"
                wall { $base; gradient uniform $:level; }
                upperWall { type exoticWallFunction; value uniform 9; }
                ".*" { type slip; }
                "(in|out)let" { type inletOutlet; inletValue $internalField; value uniform 9; }
            }"""
        self.write_file("case/0/T", HEADER.format("ascii", "volScalarField", "T", "") + body)
        frame = self.import_runs("case")["case/frames/0"]
        self.assert_close(frame["fields/T"][()], np.full(96, 3))
        actual = {
            patch: (group["T"].attrs["type"].decode(), set(group["T"].get("values", ())))
            for patch, group in frame["conditions"].items()
        }
        expected = {"inlet": ("open", {3}), "outlet": ("open", {3}), "lowerWall": ("neumann", {4})}
        self.assertEqual(actual, expected | {"upperWall": ("computed", set())})
        self.assertIn("exoticWallFunction", self.assert_command_succeeds("gnnengine-inspect case").stdout)

    def test_placeholder_is_never_used(self):
        self.make_case("fresh")
        self.copy_case("fresh", "solved")
        self.solve_cases("solved")
        for name in ("fresh", "solved"):
            self.replace_text(f"{name}/0/U", UPPER_WALL, CODED_WALL)
        self.assert_command_fails("gnnengine-inspect fresh", "upperWall", "only the solver can evaluate")
        self.assert_close(self.import_runs("solved")["solved/frames/0/conditions/upperWall/U/values"], [[0.5, 0]] * 12)


class Prediction(CaseTest):
    def predict_case(self, name, options=""):
        return f"gnnengine-predict --model model/model.h5 --from {name} --steps 4 --device cpu --out out {options}"

    def test_written_case_equals_the_prediction(self):
        # The mesh lies in the xz plane, so that the model's axes differ from those of the case.
        self.make_case("fresh", RAMP, end_time=0.2)
        self.assert_command_succeeds("transformPoints -case fresh -rotate '((0 1 0) (0 0 1))'")
        self.copy_case("fresh", "solved")
        self.solve_cases("solved")
        self.write_file("fresh/0/T", self.read_file("fresh/0/p").replace("uniform 0", "uniform 300"))
        self.assert_command_succeeds(f"""gnnengine-import solved --out train.h5
            gnnengine-train --data train.h5 --steps 10 {SMALL_MODEL_OPTIONS} --out model
            {self.predict_case("fresh", "--openfoam")}
            {self.predict_case("solved", "--openfoam")}
            mkdir series; cp out/fresh/*.vtu out/fresh/*.pvd series""")
        velocity = parse_field(self.read_file("out/fresh/0.2/U"), "internalField")
        self.assert_close(velocity, parse_field(self.read_file("out/solved/0.2/U"), "internalField"))
        self.assert_close(velocity[:, 1], np.zeros(96), 1e-9)
        self.assertGreater(np.abs(velocity[:, 2]).max(), 1e-6)
        self.assert_close(parse_field(self.read_file("out/fresh/0.2/T"), "internalField", 1), [[300]])
        self.assertEqual(self.get_frame_times("out/fresh"), [0, 0.05, 0.1, 0.15, 0.2])

        # A prediction from a solved time starts with that time's values, in the solver's cell order.
        self.assert_command_succeeds(f"rm -r solved/0; {self.predict_case('solved', '--openfoam --overwrite')}")
        for field, component_count in (("U", 3), ("p", 1)):
            actual, expected = (
                parse_field(self.read_file(f"{case}/0.05/{field}"), "internalField", component_count)
                for case in ("out/solved", "solved")
            )
            self.assert_close(actual, expected)

        self.replace_text("out/fresh/system/controlDict", "endTime 0.2", "endTime 0.3")
        self.assert_command_fails(self.predict_case("fresh", "--openfoam --overwrite"), "other files")
        self.assert_command_fails(self.predict_case("series", "--openfoam"), "requires an OpenFOAM case")


class Documentation(CaseTest):
    def test_documentation_examples(self):
        self.run_documentation_examples("docs/guides/openfoam.md")
        times = re.findall(r"^Time = (\S+)", self.read_file("work/predicted/ramp/log.icoFoam"), re.MULTILINE)
        self.assertEqual((times[0], times[-1]), ("0.225", "0.5"))

    def test_readme_commands_learn_from_the_viscosity(self):
        for name, viscosity in (("runs/a", 0.02), ("runs/b", 0.04), ("new-run", 0.03)):
            self.make_case(name)
            self.write_file(
                f"{name}/constant/transportProperties",
                HEADER.format("ascii", "dictionary", "p", "") + f"nu nu [0 2 -1 0 0 0 0] {viscosity};",
            )
        self.solve_cases("runs/a", "runs/b")
        commands = re.search(r"On your own runs.*\n\n((?:    .*\n)+)", (SOURCE_DIRECTORY / "README.md").read_text())[1]
        result = self.assert_command_succeeds(commands.replace("build/bin/", "").replace("--minutes 5", "--steps 2"))
        self.assertIn("run values: transportProperties.nu\n", result.stderr)
        self.assertEqual(self.get_frame_times("prediction/new-run"), [0, 0.05, 0.1])
