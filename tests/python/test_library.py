"""libgnnengine against the commands and PhysicsNeMo, and as an installed package."""

import ctypes
import json
import pickle
import random
import re
import shutil
import tarfile
import zipfile

import h5py
import numpy as np
from support import BIN_DIRECTORY, SMALL_MODEL_OPTIONS, SOURCE_DIRECTORY, CommandTest, make_triangles
from wave_runs import MOCK_FAILING_FLOCK

DATA = SOURCE_DIRECTORY / "tests/data"
NOZZLE = SOURCE_DIRECTORY / "docs/examples/nozzle/model.h5"
LIBRARY = BIN_DIRECTORY.parent / "lib/libgnnengine.so"
DESIGN = {"p1": 0.12, "p2": -0.15, "w": 0.8, "weight_upper": 1.0, "weight_lower": 1.5}


class Stepper:
    library = ctypes.CDLL(str(LIBRARY))
    library.gnnengine_last_error.restype = ctypes.c_char_p

    def __init__(self, path):
        model, self.handle = ctypes.c_void_p(), ctypes.c_void_p()
        self.check_status(self.library.gnnengine_model_load(bytes(path), ctypes.byref(model)))
        self.check_status(self.library.gnnengine_stepper_create(model, b"cpu", 1, ctypes.byref(self.handle)))
        self.library.gnnengine_model_free(model)

    def check_status(self, status):
        if status:
            raise RuntimeError(self.library.gnnengine_last_error().decode())

    def __call__(self, name, *arguments):
        converters = {
            str: str.encode,
            int: ctypes.c_size_t,
            float: ctypes.c_double,
            np.ndarray: lambda array: array.ctypes,
        }
        converted = [converters.get(type(argument), lambda value: value)(argument) for argument in arguments]
        self.check_status(getattr(self.library, f"gnnengine_{name}")(self.handle, *converted))

    def set(self, name, values):
        self("set_field", name, np.ascontiguousarray(values), values.itemsize, values.size)

    def get(self, name, shape, dtype=np.float32):
        values = np.zeros(shape, dtype)
        self("get_field", name, values, values.itemsize, values.size)
        return values


class ParityWithCommands(CommandTest):
    def predict_frame(self, arguments, frame):
        self.assert_command_succeeds(
            f"gnnengine-predict --device cpu --threads 1 {arguments} --out p; gnnengine-import p --out p.h5"
        )
        with h5py.File(self.directory / "p.h5") as file:
            group = next(iter(file["runs"].values()))[f"frames/{frame}"]
            return {name: array[...] for part in group.values() for name, array in part.items()}

    def test_design_rollout_is_bitwise_identical_to_predict(self):
        self.write_file("d.toml", "".join(f"{name} = {value}\n" for name, value in DESIGN.items()))
        expected = self.predict_frame(f"--model {NOZZLE} --design d.toml --steps 7", 7)
        stepper = Stepper(NOZZLE)
        for name, value in DESIGN.items():
            stepper("set_parameter", name, value)
        stepper("bind_design")
        stepper("step", 3)
        for name in ("interface_density", "f", "u"):
            stepper.set(name, stepper.get(name, expected[name].shape, np.float64))
        stepper("step", 4)
        for name in ("u", "p", "f", "interface_density"):
            np.testing.assert_array_equal(stepper.get(name, expected[name].shape), expected[name])

    def test_adaptive_host_mesh_is_bitwise_identical_to_predict_from(self):
        self.assert_command_succeeds(f"tar -xf {NOZZLE.parent}/runs.tar.xz valid/valid-01/snapshot-{{0.5,1}}.vtk")
        self.assert_command_succeeds("gnnengine-import valid --out d.h5")
        expected = self.predict_frame(f"--model {NOZZLE} --from valid/valid-01/snapshot-1.vtk --steps 2", 2)
        stepper = Stepper(NOZZLE)
        for index in range(2):
            with h5py.File(self.directory / "d.h5") as file:
                frame = file[f"runs/valid-01/frames/{index}"]
                order = np.random.default_rng(0).permutation(len(frame["mesh/levels"]))
                host_arrays = {name: array[...][order] for part in frame.values() for name, array in part.items()}
                time = float(frame.attrs["time"])
            sizes = 3 / 2.0 ** host_arrays["levels"]
            centres = (host_arrays["indices"] + 0.5) * sizes[:, None] + [0, -1.5]
            stepper(
                "bind_cells", len(sizes), centres, sizes, np.float64(host_arrays["cs"]), np.int32(host_arrays["marker"])
            )
            for name in ("u", "p", "f"):
                host_arrays[name][host_arrays["cs"] == 0] = np.nan
                stepper.set(name, host_arrays[name])
            stepper("set_time", time)
            stepper("step", 2)
        # A host cell that lies inside one model cell receives that cell's value unchanged.
        model_fractions = {
            (level, *index): f
            for level, index, f in zip(expected["levels"], expected["indices"], expected["f"], strict=True)
        }
        liquid = stepper.get("f", len(sizes))
        pairs = [
            (f, model_fractions[key])
            for level, index, f, fluid in zip(
                host_arrays["levels"], host_arrays["indices"], liquid, host_arrays["cs"], strict=True
            )
            if fluid > 0 and (key := (level - 1, *index // 2)) in model_fractions
        ]
        self.assertGreater(len(pairs), 1000)
        np.testing.assert_array_equal(*zip(*pairs, strict=True))

    def test_unstructured_mesh_is_bitwise_identical_to_predict_from(self):
        grid = make_triangles()
        for time in (1, 0):
            grid.point_data = {"p": np.round(np.sin(5 * grid.points[:, 0] - time), 4)}
            self.write_file(f"run/s-{time}.vtu", grid.format_vtu())
        self.assert_command_succeeds(
            f"gnnengine-import run --out d.h5; gnnengine-train --data d.h5 --steps 5 --out m {SMALL_MODEL_OPTIONS}"
        )
        expected = self.predict_frame("--model m/model.h5 --from run", 1)
        stepper = Stepper(self.directory / "m/model.h5")
        points = np.array([[float(f"{value:.7g}") for value in point[:2]] for point in grid.points])
        offsets, corners = np.arange(len(grid.cells) + 1, dtype=np.int32) * 3, np.int32(grid.cells)
        with self.assertRaisesRegex(RuntimeError, "references point 81"):
            stepper("bind_mesh", len(points), points, len(corners), offsets, corners + 1, 0, None, None)
        stepper("bind_mesh", len(points), points, len(corners), offsets, corners, 0, None, None)
        stepper.set("p", grid.point_data["p"])
        stepper("step", 1)
        pressure = stepper.get("p", len(points))
        np.testing.assert_array_equal(pressure[np.lexsort(points.T)], expected["p"][np.lexsort(expected["points"].T)])


class Divergence(CommandTest):
    def test_reading_an_overflowed_field_returns_not_finite_until_it_is_set_again(self):
        not_finite_status = 4
        with h5py.File(shutil.copy(DATA / "model-v2.h5", self.directory), "r+") as file:
            file["weights/decoder.third.bias"][..., 2] = 3e38
            file["normalisation/change/deviations"][..., 2] = 10
        stepper = Stepper(self.directory / "model-v2.h5")
        for name, value in DESIGN.items():
            stepper("set_parameter", name, value)
        stepper("bind_design")
        node_count = ctypes.c_size_t()
        stepper("node_count", ctypes.byref(node_count))
        stepper("step", 1)
        pressure = np.zeros(node_count.value, np.float32)
        status = stepper.library.gnnengine_get_field(
            stepper.handle, b"p", pressure.ctypes, pressure.itemsize, ctypes.c_size_t(pressure.size)
        )
        self.assertEqual(status, not_finite_status)
        self.assertIn(b"the prediction of 'p' is not finite", stepper.library.gnnengine_last_error())
        stepper.set("p", np.ones_like(pressure))
        self.assert_close(stepper.get("p", pressure.size), 1)


class PhysicsNemo(CommandTest):
    def test_each_checkpoint_format_reproduces_the_reference_output(self):
        with zipfile.ZipFile(DATA / "w32-relu-sum.mdlus") as archive:
            archive.extractall(self.directory / "parts")
        with tarfile.open(self.directory / "earlier.mdlus", "w") as tar:
            tar.add(self.directory / "parts", ".")
        with h5py.File(DATA / "w32-relu-sum.h5") as file:
            reference = {name: array[...] for name, array in file.items() if isinstance(array, h5py.Dataset)}
        endpoints = [np.int32(reference[name]) for name in ("senders", "receivers")]
        architecture_flags = "--activation relu --aggregation sum"
        sources = (
            DATA / "w32-relu-sum.mdlus",
            "earlier.mdlus",
            f"parts/model.pt {architecture_flags}",
            f"{DATA}/w32-concat-trick.pt {architecture_flags}",
        )
        for index, source in enumerate(sources):
            self.assert_command_succeeds(f"convert_physicsnemo.py {source} --out {index}.h5")
            stepper = Stepper(self.directory / f"{index}.h5")
            with self.assertRaisesRegex(RuntimeError, "edge endpoint is out of range: node"):
                stepper("bind_graph", 5, len(endpoints[0]), *endpoints)
            stepper("bind_graph", len(reference["output"]), len(endpoints[0]), *endpoints)
            for name in ("node_features", "edge_features"):
                stepper.set(name, reference[name])
            stepper("step", 1)
            self.assertLess(np.abs(stepper.get("output", reference["output"].shape) - reference["output"]).max(), 1e-4)
        self.assertEqual(self.inspect("0.h5")["blocks"], 3)
        self.assert_command_fails("gnnengine-predict --model 0.h5 --from . --out p", "only the library can run")
        self.assert_command_fails("convert_physicsnemo.py parts/model.pt --out x.h5", "pass both")

    def test_activation_is_case_insensitive_and_contradicting_flags_are_refused(self):
        with zipfile.ZipFile(DATA / "w32-relu-sum.mdlus") as original:
            description, weights = json.loads(original.read("args.json")), original.read("model.pt")
        description["__args__"]["mlp_activation_fn"] = "SiLU"
        with zipfile.ZipFile(self.directory / "a.mdlus", "w") as archive:
            archive.writestr("args.json", json.dumps(description))
            archive.writestr("model.pt", weights)
        self.assert_command_fails(
            "convert_physicsnemo.py a.mdlus --aggregation mean --out a.h5", "--aggregation mean contradicts"
        )
        self.assert_command_succeeds("convert_physicsnemo.py a.mdlus --activation silu --out a.h5")
        with h5py.File(self.directory / "a.h5") as model:
            self.assertIn(b'activation = "silu"', model.attrs["config"])

    def test_pickle_that_references_code_is_refused(self):
        with zipfile.ZipFile(self.directory / "a.pt", "w") as archive:
            archive.writestr("a/data.pkl", pickle.dumps(print))
        self.assert_command_fails("convert_physicsnemo.py a.pt --out a.h5", "builtins.print", "only weights are loaded")
        self.write_file("b.mdlus", (DATA / "w32-relu-sum.mdlus").read_bytes()[:9000])
        self.assert_command_fails("convert_physicsnemo.py b.mdlus --out a.h5", "b.mdlus: ")


class HostHdf5(CommandTest):
    LOAD_MODEL = (
        f"assert ctypes.CDLL('{LIBRARY}').gnnengine_model_load(b'{NOZZLE}', ctypes.byref(ctypes.c_void_p())) == 0"
    )

    def test_library_calls_no_function_of_the_hosts_hdf5(self):
        # The first two are public; a shared HDF5 calls the others through the dynamic loader.
        names = ("H5open", "H5Fopen", "H5_init_library", "H5F_open")
        self.write_file(
            "host.c", "#include <stdlib.h>\n" + "".join(f"void {name}(void) {{ abort(); }}\n" for name in names)
        )
        self.assert_command_succeeds("cc -shared -fPIC host.c -o host.so")
        self.assert_command_succeeds(f'LD_PRELOAD=./host.so python -c "import ctypes; {self.LOAD_MODEL}"')

    def test_model_loads_without_file_locks(self):
        self.assert_command_succeeds(f'{MOCK_FAILING_FLOCK}; python -c "import ctypes; {self.LOAD_MODEL}"')

    def test_library_shares_no_state_with_a_host_that_uses_the_same_hdf5(self):
        shared_hdf5 = re.search(
            r"libhdf5\S* => (\S+)", self.assert_command_succeeds(f"ldd {BIN_DIRECTORY}/gnnengine-eval").stdout
        )[1]
        statements = (
            "import ctypes",
            f"hdf5, default = ctypes.CDLL('{shared_hdf5}', ctypes.RTLD_GLOBAL), ctypes.c_int64(0)",
            "hdf5.H5Fopen(b'missing.h5', 0, default)",
            "error_count = hdf5.H5Eget_num(default)",
            self.LOAD_MODEL,
            "assert hdf5.H5Eget_num(default) == error_count > 0",
            "hdf5.H5close()",
            self.LOAD_MODEL,
        )
        self.assert_command_succeeds(f'python -c "{"; ".join(statements)}"')


class Package(CommandTest):
    def test_library_exports_only_its_api_and_links_no_vtk_python_mpi_or_driver(self):
        symbols = re.findall(r" [TDBWVu] (\w+)", self.assert_command_succeeds(f"nm -D --defined-only {LIBRARY}").stdout)
        header = (SOURCE_DIRECTORY / "model/api/include/gnnengine/gnnengine.h").read_text()
        self.assertEqual(set(symbols), set(re.findall(r"(gnnengine_\w+)\(", header)))
        self.assertNotRegex(
            self.assert_command_succeeds(f"ldd {LIBRARY}").stdout, "(?im)^\\s*lib(vtk|python|mpi|cuda|cublas|nccl|hdf5)"
        )
        manual = (SOURCE_DIRECTORY / "docs/reference/api.md").read_text()
        self.assertEqual([name for name in symbols if name.removeprefix("gnnengine_") not in manual], [])

    def test_corrupt_models_are_refused_without_output_on_stderr(self):
        original, generator = (DATA / "model-v1.h5").read_bytes(), random.Random(0)
        for index in range(200):
            offset = generator.randrange(len(original))
            self.write_file(f"{index}.h5", original[:offset] + bytes([original[offset] ^ 16]) + original[offset + 1 :])
        load_expression = (
            f"ctypes.CDLL('{LIBRARY}').gnnengine_model_load(b'%d.h5' % n, ctypes.byref(ctypes.c_void_p()))"
        )
        result = self.assert_command_succeeds(
            f'python -c "import ctypes; print([{load_expression} for n in range(200)].count(2))"'
        )
        self.assertEqual(result.stderr, "")
        self.assertGreater(int(result.stdout), 100)

    def test_documentation_examples_run_from_the_release_archive(self):
        self.assert_command_succeeds(
            f"cpack --config {BIN_DIRECTORY.parent}/CPackConfig.cmake -B packages;"
            "tar -xf packages/*.tar.gz; mv gnnengine-* 'install prefix'"
        )
        (self.directory / "gnnengine").symlink_to("install prefix")
        self.run_documentation_examples("docs/guides/embedding.md")
        example = "gnnengine/share/doc/gnnengine/examples/nozzle"
        outputs = [
            self.assert_command_succeeds(f"{name} {example}/model.h5").stdout
            for name in ("./spray", "examples/spray-c", "examples/spray-fortran")
        ]
        self.assertEqual(len(set(outputs)), 1)
        self.assert_close(np.diff(np.loadtxt(outputs[0].splitlines())[:, 1]), 0.016, 1e-3)
        errors = re.findall(
            r"[\d.]+$", self.assert_command_succeeds("examples/heat couple heat/model.h5").stdout, re.MULTILINE
        )
        self.assertLess(float(errors[0]), 0.2 * float(errors[1]))
        self.assert_command_succeeds(
            f"gfortran -std=f2018 -Wall -Werror gnnengine/include/gnnengine/gnnengine.f90 "
            f"{SOURCE_DIRECTORY}/tests/model/api/fortran_test.f90 "
            "-Lgnnengine/lib -lgnnengine -Wl,-rpath,gnnengine/lib -o test"
        )
        self.assert_command_succeeds("./test heat/model.h5")
        self.assert_command_succeeds(
            f"tar -xf {example}/runs.tar.xz valid; export PATH=gnnengine/bin:/usr/bin;"
            "gnnengine-import valid --out d.h5;"
            f"gnnengine-train --data d.h5 --config {example}/nozzle.toml --set mesh.cells=200 --steps 2 --out m;"
            f"gnnengine-predict --model m/model.h5 --design {example}/unseen.toml --out p"
        )
        self.assertEqual(len(self.get_frame_times("p/unseen")), 26)
