"""Layouts of VTK files that are easy to misread: listings, pieces, names, axes, masks and stray files."""

import json
import shutil

import h5py
import numpy as np
from support import SOURCE_DIRECTORY, TRIANGLE, CommandTest, Grid, format_arrays, format_xml, make_tree, make_triangles

DUPLICATE_CELL, HIDDEN_POINT = 1, 2


def make_square(x_offset=0, **cell_data):
    """Returns a unit square of four cells. Each value of `cell_data` is given for one cell or for all four."""
    grid = make_tree(2, lambda _, side: side > 0.6, (x_offset, 0, 0))
    for name, value in (cell_data or {"p": 1}).items():
        grid.cell_data[name] = np.array(value) if isinstance(value, list) else np.tile(value, (4, 1))
    return grid


def format_pvd(rows):
    """`rows` holds (time, file name, further attributes)."""
    lines = "".join(f'<DataSet timestep="{time}" file="{name}" {extra}/>' for time, name, extra in rows)
    return f"<VTKFile><Collection>{lines}</Collection></VTKFile>"


def format_image(extent, cell_data, point_data=None, whole_extent=None, attributes=""):
    whole_grid = f'WholeExtent="{whole_extent or extent}" {attributes}'
    return use_byte_ghosts(format_xml("ImageData", whole_grid, f'Extent="{extent}"', "", cell_data, point_data or {}))


def use_byte_ghosts(contents):
    return contents.replace('Float64" Name="vtkGhostType', 'UInt8" Name="vtkGhostType')


def get_ranges(run):
    return {field["name"]: field["range"] for field in run["fields"]}


def get_roles(run):
    return {field["name"]: field["role"] for field in run["fields"] if field["role"] != "none"}


def get_frame_values(run, key):
    return [frame[key] for frame in run["frames"]]


class TimeListings(CommandTest):
    def write_two_part_frames(self, order, attributes=""):
        """Lists two unit squares at each of two times. `order` holds (time, side)."""
        for time, side in order:
            self.write_file(f"run/{side}-{time}.vtu", make_square(side, f=(1 + time + 2 * side) / 4).format_vtu())
        rows = [(time, f"{side}-{time}.vtu", attributes.format(side)) for time, side in order]
        self.write_file("run/all.pvd", format_pvd(rows))

    def test_blocks_and_unlabelled_pieces_form_one_frame(self):
        by_time = [(0, 0), (0, 1), (1, 0), (1, 1)]
        by_side = [(0, 0), (1, 0), (0, 1), (1, 1)]
        for attributes in ('part="0" name="b{}"', 'group="g{}"', 'part="{}"', 'part="0"', ""):
            for order in (by_time, by_side):
                with self.subTest(attributes=attributes, order=order):
                    self.write_two_part_frames(order, attributes)
                    self.assertEqual(get_frame_values(self.inspect("run"), "liquid_volume"), [1, 1.5])
        (self.directory / "run/0-1.vtu").unlink()
        self.assert_command_fails("gnnengine-inspect run", "0-1.vtu: cannot be read")

    def test_restart_with_fewer_parts_replaces_all_earlier_parts(self):
        whole_grid = make_triangles()
        whole_grid.points[:, 0] *= 3
        whole_grid.cell_data = {"f": np.ones(len(whole_grid.cells))}
        self.write_file("run/new.vtu", whole_grid.format_vtu())
        for part in range(3):
            self.write_file(f"run/old{part}.vtu", make_square(part, f=0).format_vtu())
        rows = [(1, f"old{part}.vtu", f'part="{part}"') for part in range(3)] + [(1, "new.vtu", 'part="0"')]
        self.write_file("run/all.pvd", format_pvd(rows))
        self.assert_close(get_frame_values(self.inspect("run"), "liquid_volume"), [3])

    def test_restart_that_lacks_a_field_is_refused(self):
        self.write_file("run/f.vtu", make_square(f=1, p=2).format_vtu())
        self.write_file("run/p.vtu", make_square(p=1).format_vtu())
        self.write_file("run/all.pvd", format_pvd([(0, "f.vtu", ""), (0, "p.vtu", "")]))
        self.assert_command_fails("gnnengine-inspect run", "f.vtu", "lacks the field 'f'")

    def test_series_file_gives_the_times(self):
        times = {"flow_0.vtu": 0, "flow_7.vtu": 0.5, "flow_12.vtu": 1}
        for name in times:
            self.write_file(f"run/{name}", make_square().format_vtu())
        series = json.dumps({"files": [{"name": name, "time": time} for name, time in times.items()]})
        self.write_file("run/flow.vtu.series", series)
        self.write_file("c.toml", 'import.frames = "flow_*"')
        for arguments in ("run", "run/flow.vtu.series", "run --config c.toml"):
            self.assertEqual(self.get_frame_times(arguments), [0, 0.5, 1])
        self.write_file("run/flow.vtu.series", series.replace("flow", "").replace(".vtu", ""))  # As foamToVTK -legacy.
        self.assertEqual(self.get_frame_times("run"), [0, 0.5, 1])
        self.write_file("run/flow.vtu.series", series[:-9])
        self.assert_command_fails("gnnengine-inspect run", "flow.vtu.series: truncated")


class Pieces(CommandTest):
    """A grid of 4 x 1 unit cells in two pieces."""

    WHOLE_EXTENT = "0 4 0 1 0 0"
    FRACTIONS = (1, 0.5, 0.25, 0)

    def write_grid(self, kind, suffix, ghost_width=0):
        rows = ""
        for index, (first, last) in enumerate(((0, 2 + ghost_width), (2 - ghost_width, 4))):
            is_ghost = np.arange(first, last) // 2 != index
            data = {"f": np.where(is_ghost, -9999, self.FRACTIONS[first:last])}
            data["vtkGhostType"] = DUPLICATE_CELL * is_ghost
            x = np.arange(first, last + 1)
            geometry = {
                "vti": "",
                "vtr": f"<Coordinates>{format_arrays({'x': x, 'y': [0, 1], 'z': [0]})}</Coordinates>",
                "vts": f"<Points>{format_arrays({'Points': [(i, j, 0) for j in (0, 1) for i in x]})}</Points>",
            }[suffix]
            extent = f'Extent="{first} {last} 0 1 0 0"'
            piece = format_xml(kind, f'WholeExtent="{self.WHOLE_EXTENT}"', extent, geometry, data, {})
            self.write_file(f"{suffix}/box-{index}.{suffix}", use_byte_ghosts(piece))
            rows += f'<Piece {extent} Source="box-{index}.{suffix}"/>'
        declarations = '<PCellData><PDataArray type="Float64" Name="f"/>'
        declarations += '<PDataArray type="UInt8" Name="vtkGhostType"/></PCellData>'
        declarations += {
            "vti": "",
            "vtr": "<PCoordinates>" + 3 * '<PDataArray type="Float64"/>' + "</PCoordinates>",
            "vts": '<PPoints><PDataArray type="Float64" NumberOfComponents="3"/></PPoints>',
        }[suffix]
        declarations += f"<FieldData>{format_arrays({'TimeValue': [2.5]})}</FieldData>"
        grid = f'<P{kind} WholeExtent="{self.WHOLE_EXTENT}">{declarations}{rows}</P{kind}>'
        return self.write_file(f"{suffix}/box.p{suffix}", f'<VTKFile type="P{kind}">{grid}</VTKFile>')

    def test_structured_pieces_form_one_frame_without_their_ghost_layers(self):
        for kind, suffix in (("ImageData", "vti"), ("RectilinearGrid", "vtr"), ("StructuredGrid", "vts")):
            for ghost_width in (0, 1):
                with self.subTest(suffix=suffix, ghost_width=ghost_width):
                    self.write_grid(kind, suffix, ghost_width)
                    (frame,) = self.inspect(suffix)["frames"]
                    self.assertEqual((frame["time"], frame["cells"], frame["liquid_volume"]), (2.5, 4, 1.75))
                    self.assert_close(frame["liquid_centroid"], [1.875 / 1.75, 0.5])

    def test_pieces_that_contradict_or_lack_their_summary_are_refused(self):
        summary = self.write_grid("ImageData", "vti")
        self.assert_command_fails("gnnengine-inspect vti/box-0.vti", "box-0.vti: it covers 50% of its WholeExtent")
        original = summary.read_text()
        summary.write_text(original.replace('Float64" Name="f', 'Float32" Name="f'))
        self.assert_command_fails("gnnengine-inspect vti", "box-0.vti", "the summary file declares")
        summary.write_text(original[:-40])
        self.assert_command_fails("gnnengine-import vti --out d.h5 --skip-damaged", "box.pvti: truncated")
        summary.write_text(original)
        (self.directory / "vti/box-1.vti").unlink()
        self.assert_command_fails("gnnengine-inspect vti", "box-1.vti: cannot be read")

    def test_structured_parts_of_a_pvd_each_hold_only_their_extent(self):
        self.write_grid("ImageData", "vti").unlink()
        self.write_file("vti/all.pvd", format_pvd([(0, f"box-{part}.vti", f'part="{part}"') for part in range(2)]))
        self.assertEqual(get_frame_values(self.inspect("vti"), "liquid_volume"), [1.75])

    def test_pieces_in_subdirectories_are_not_runs(self):
        for step in range(3):
            for rank in range(2):
                self.write_file(f"run/step{step}/rank{rank}.vtu", make_square(rank).format_vtu())
        for step in range(2):
            rows = "".join(f'<Piece Source="step{step}/rank{rank}.vtu"/>' for rank in range(2))
            self.write_file(f"run/flow{step}.pvtu", f"<VTKFile><PUnstructuredGrid>{rows}</PUnstructuredGrid></VTKFile>")
        self.assertEqual(get_frame_values(self.inspect("run/"), "cells"), [8, 8])
        self.assertIn(
            "step2/rank0.vtu and 1 more: skipped", self.assert_command_succeeds("gnnengine-inspect run").stderr
        )

    def test_hyper_tree_pieces_are_not_frames(self):
        self.write_file("run/rank-0.htg", (SOURCE_DIRECTORY / "tests/data/vtk/o-1.1.htg").read_bytes())
        self.write_file(
            "run/s-7.phtg", '<VTKFile><PHyperTreeGrid><Piece Source="rank-0.htg"/></PHyperTreeGrid></VTKFile>'
        )
        self.assertEqual(self.get_frame_times("run"), [7])


class FileNames(CommandTest):
    def write_series(self, names):
        shutil.rmtree(self.directory / "run", ignore_errors=True)
        for name in names.split():
            self.write_file(f"run/{name}.vtk", make_square().format_legacy())

    def test_dotted_counters_decimals_and_signs(self):
        for names, expected in (
            ("wing1.0 wing1.5 wing1.10 wing1.15", [0, 5, 10, 15]),
            ("case_0.9 case_0.10 case_0.12", [9, 10, 12]),
            ("run_2.8 run_2.16 run_2.24", [8, 16, 24]),
            ("naca0012.0005 naca0012.0010", [5, 10]),
            ("s-1.25 s-1.5 s-1.75", [1.25, 1.5, 1.75]),
            ("s-1.10 s-1.20", [1.1, 1.2]),
            ("s-1.05 s-1.1", [1.05, 1.1]),
            ("s0.1 s0.25 s0.7", [0.1, 0.25, 0.7]),
            ("flow_t1.1 flow_t1.25 flow_t1.7", [1.1, 1.25, 1.7]),
            ("t_-0.5 t_0 t_0.5", [-0.5, 0, 0.5]),
            ("s--1 s--2", [1, 2]),
        ):
            with self.subTest(names):
                self.write_series(names)
                self.assertEqual(self.get_frame_times("run"), expected)

    def test_series_with_the_same_times_are_not_resolved_by_skipping(self):
        for step in range(2):
            self.write_file(f"run/f.{step}.vtu", make_square(f=1, p=2).format_vtu())
            self.write_file(f"run/p.{step}.vtu", make_square(p=1).format_vtu())
        self.assert_command_fails(
            "gnnengine-import run --out d.h5 --skip-damaged", "p.0.vtu: the frame has the same time as f.0.vtu"
        )

    def test_ambiguous_order_is_refused_unless_the_files_store_times(self):
        self.write_series("wing1.7 wing1.12 wing1.21")
        self.assert_command_fails("gnnengine-inspect run", "wing1.7.vtk", "both a decimal time and a step count")
        for step in (7, 12, 21):
            self.write_file(f"run/wing1.{step}.vtk", make_square().format_legacy(step / 2))
        self.assertEqual(self.get_frame_times("run"), [3.5, 6, 10.5])


class Values(CommandTest):
    def import_fields(self, grid, config="[import]"):
        """Returns the stored value of each field in the first cell."""
        self.write_file("a.vtu", grid.format_vtu())
        self.write_file("c.toml", config)
        self.assert_command_succeeds("gnnengine-import a.vtu --config c.toml --out d.h5 --overwrite")
        with h5py.File(self.directory / "d.h5") as file:
            return {name: np.ravel(values[0]).tolist() for name, values in file["runs/a/frames/0/fields"].items()}

    def test_coincident_points_keep_the_integral(self):
        shared = make_triangles(2)
        corners = shared.points[np.ravel(shared.cells)]
        grid = Grid(corners, list(np.arange(len(corners)).reshape(-1, 3)), TRIANGLE)
        first, second = (corners[index::3] - corners[::3] for index in (1, 2))
        areas = np.abs(np.cross(first, second)[:, 2]) / 2
        fractions = np.linspace(0, 1, len(areas))
        grid.point_data = {"f": np.repeat(fractions, 3), "p": np.full(len(corners), 0.1)}
        self.write_file("a.vtu", grid.format_vtu())
        run = self.inspect("a.vtu")
        self.assertEqual(run["frames"][0]["nodes"], 9)
        self.assert_close(run["frames"][0]["liquid_volume"], areas @ fractions)
        self.assertEqual(get_ranges(run)["p"], [0.1, 0.1])

    def test_swapped_axes_apply_to_vectors_tensors_and_their_scalar_components(self):
        full = np.arange(9).reshape(3, 3)
        symmetric = full + full.T + 10 * np.diag([1, 2, 3])
        upper = ([0, 1, 2, 0, 1, 0], [0, 1, 2, 1, 2, 2])
        scalars = {f"B_{'xyz'[i]}": i for i in range(3)} | {"Y": 7, "Z": 8, "max": 9}
        scalars |= {f"S{'xyz'[i]}{'xyz'[j]}": symmetric[i, j] for i, j in zip(*upper, strict=True)}
        scalars |= {f"G.{'xyz'[i]}.{'xyz'[j]}": full[i, j] for i in range(3) for j in range(3)}
        for key, order in (("swap_xy", [1, 0, 2]), ("swap_xz", [2, 1, 0])):
            for velocity in ({"u": (1, 2, 3)}, {"u": 1, "v": 2, "w": 3}, {"Ux": 1, "Uy": 2, "Uz": 3}):
                grid = make_square(**velocity, **scalars, full=tuple(full.ravel()), symmetric=tuple(symmetric[upper]))
                grid.points = grid.points[:, order]
                fields = self.import_fields(grid, f"import.{key} = true")
                self.assertEqual(fields["u"] + fields["u.z"], [1 + axis for axis in order])
                self.assertEqual([fields[f"B_{axis}"][0] for axis in "xyz"], order)
                self.assertEqual(fields["Y"] + fields["Z"] + fields["max"], [7, 8, 9])
                expected = full[np.ix_(order, order)].ravel().tolist()
                self.assertEqual(fields["full"], expected)
                self.assertEqual([fields[f"G.{i}.{j}"][0] for i in "xyz" for j in "xyz"], expected)
                expected = symmetric[np.ix_(order, order)][upper].tolist()
                self.assertEqual(fields["symmetric"], expected)
                self.assertEqual([fields[f"S{pair}"][0] for pair in ("xx", "yy", "zz", "xy", "yz", "xz")], expected)

    def test_third_velocity_component_is_a_field_unless_it_is_zero_in_the_fluid(self):
        for velocity in ({"u": (1, 2, 3)}, {"u": 1, "v": 2, "w": 3}, {"U_x": 1, "U_y": 2, "U_z": 3}):
            self.assertEqual(self.import_fields(make_square(**velocity)), {"u": [1, 2], "u.z": [3]})
            self.assertEqual(get_roles(self.inspect("a.vtu")), {"u": "velocity"})
        self.assertEqual(self.import_fields(make_square(u=1, v=2, w=0)), {"u": [1, 2]})
        solid = make_square(cs=[1, 1, 1, 0], u=[(1, 2, 0)] * 3 + [(1e30,) * 3])
        self.assertEqual(set(self.import_fields(solid)), {"u", "cs"})
        self.import_fields(make_square(u=(1, 2, 0)), 'fields.state = "u.z"')
        self.assertEqual(get_roles(self.inspect("d.h5")), {"u": "velocity", "u.z": "state"})

    def test_malformed_xml_numbers_are_refused(self):
        original = format_image("0 2 0 1 0 0", {"p": [11, 22]}, attributes='Spacing="0.5 0.5 1"')
        for valid, malformed, cause in (
            ("11 22", "0.57-104 22", "array 'p' contains '0.57-104'"),
            ("11 22", "11 2,5", "contains '2,5'"),
            ("11 22", "11 2.5D+01", "contains '2.5D+01'"),
            ("11 22", "11 22 33 44 55 66", "array 'p' has 6 values"),
            ("0.5 0.5 1", "0,5 0,5 1", "attribute Spacing of <ImageData> contains '0,5'"),
            ("0.5 0.5 1", "0.5 0.5", "has 2 numbers, expected 3"),
            ("Spacing", 'TimeValues="0 1" Spacing', "lists 2 time steps"),
        ):
            self.write_file("a.vti", original.replace(valid, malformed))
            self.assert_command_fails("gnnengine-inspect a.vti", "a.vti", cause)
        self.write_file("a.vti", original.replace("11 22", "+1.5E+01\n\t1e-400"))
        self.assertEqual(get_ranges(self.inspect("a.vti")), {"p": [0, 15]})

    def test_cells_with_a_blanked_point_are_omitted(self):
        is_hidden = np.arange(9) == 0
        masks = {"vtkGhostType": HIDDEN_POINT * is_hidden, "vtkValidPointMask": 1 - is_hidden}
        for name, mask in masks.items():
            data = {"u": np.where(is_hidden[:, None], -9999, [1, 2, 0]), name: mask}
            contents = format_image("0 2 0 2 0 0", {}, data)
            for array_type in ("UInt8", "Int32"):
                self.write_file("a.vti", contents.replace("UInt8", array_type))
                run = self.inspect("a.vti")
                self.assertEqual((get_ranges(run), run["frames"][0]["cells"]), ({"u": [1, 2]}, 3))

    def test_appended_data_are_read_wherever_the_tag_ends(self):
        """The parser reads blocks of 4096 bytes, and expat 2.6 defers a tag that arrives in parts."""
        array = '<DataArray type="Float64" Name="p" format="appended" offset="0"/>'
        header = format_image("0 40 0 40 0 0", {}).replace("<CellData>", "<CellData>" + array)
        header = header.replace('type="ImageData"', 'type="ImageData" byte_order="LittleEndian"')
        header = header.removesuffix("</VTKFile>\n")
        data = np.uint32(8 * 1600).tobytes() + np.full(1600, 0.3).tobytes()
        for offset in range(4050, 4100):
            start = f'{header:{offset}}<AppendedData encoding="raw">_'.encode()
            self.write_file(f"run/s-{offset}.vti", start + data + b"</AppendedData></VTKFile>\n")
        self.assertEqual(get_ranges(self.inspect("run")), {"p": [0.3, 0.3]})


class Roles(CommandTest):
    def inspect_roles(self, config="[import]", **cell_data):
        self.write_file("a.vtu", make_square(**cell_data).format_vtu())
        self.write_file("c.toml", config)
        return get_roles(self.inspect("a.vtu --config c.toml"))

    def test_other_quantities_with_usual_names_get_no_role(self):
        for name, values in (("Cs", [0, 0.17, 0.17, 0.1]), ("CS", 0.17), ("Cs", 340), ("F", (0, 1, 0)), ("F", 9.81)):
            self.assertEqual(self.inspect_roles(p=1, **{name: values}), {"p": "pressure"})
        expected = {"Pressure": "pressure", "vof": "volume_fraction"}
        self.assertEqual(self.inspect_roles(P=1, Pressure=2, F=0, vof=1), expected)
        expected = {"P": "pressure", "F": "volume_fraction", "CS": "fluid_fraction"}
        self.assertEqual(self.inspect_roles(P=1, F=0, CS=[0, 1, 1, 1]), expected)

    def test_ambiguous_fractions_need_a_config(self):
        for name, values, role in (
            ("Cs", [0, 1, 1, 1], "fluid_fraction"),
            ("cs", 0.17, "fluid_fraction"),
            ("F", 0.5, "volume_fraction"),
        ):
            self.assertEqual(self.inspect_roles(f'fields.{role} = "{name}"', p=1, **{name: values})[name], role)
            self.assertEqual(self.inspect_roles(f'fields.{role} = "none"', p=1, **{name: values}), {"p": "pressure"})
            self.assert_command_fails("gnnengine-inspect a.vtu", f"a.vtu: field '{name}' is ambiguous as the {role}")

    def test_settings_that_cannot_take_effect_are_refused(self):
        self.write_file("a.vtu", make_square().format_vtu())
        for config, cause in (("markers.inlet = 7", "no field is the marker"), ("import.swap_xz = true", "swap_xz")):
            self.write_file("c.toml", config)
            self.assert_command_fails("gnnengine-inspect a.vtu --config c.toml", "a.vtu", cause)
        grid = make_square(u=(1, 2))
        grid.points = grid.points[:, ::-1]
        self.write_file("a.vtu", grid.format_vtu())
        self.assert_command_fails("gnnengine-inspect a.vtu --config c.toml", "field 'u' has 2 components")
        for name in ("data-set-v2.h5", "model-v2.h5"):
            self.assert_command_fails(
                f"gnnengine-inspect {SOURCE_DIRECTORY}/tests/data/{name} --config c.toml", name, "--config applies only"
            )


class Discovery(CommandTest):
    def write_frames(self, directory, frame_count, prefix="s-"):
        for index in range(frame_count):
            self.write_file(f"{directory}/{prefix}{index}.vtu", make_square().format_vtu())

    def assert_runs(self, expected_frame_counts, *skipped_files, options=""):
        """Checks the runs below runs/, and that inspect and import name exactly `skipped_files`."""
        for command in ("import runs --out d.h5 --overwrite", "inspect runs --json"):
            result = self.assert_command_succeeds(f"gnnengine-{command} {options}")
            skip_messages = [line for line in result.stderr.splitlines() if ": skipped (" in line]
            self.assertEqual(
                [note.split()[0].rstrip(":") for note in skip_messages], [f"runs/{f}" for f in skipped_files]
            )
        for runs in (json.loads(result.stdout)["runs"], self.inspect("d.h5")["runs"]):
            self.assertEqual({run["name"]: len(run["frames"]) for run in runs}, expected_frame_counts)

    def test_stray_files_and_depth_hide_no_run(self):
        self.write_frames("runs/a", 3)
        self.write_frames("runs/b/1/2/3/4/vtk", 3)
        (self.directory / "runs/a/loop").symlink_to(self.directory)
        (self.directory / "runs/0-latest").symlink_to("a")
        self.assert_runs({"a": 3, "b": 3})
        self.write_frames("runs", 2, "preview")
        self.assert_runs({"a": 3, "b": 3, "runs": 2})
        self.write_file("runs/view.pvd", format_pvd([(index, f"a/s-{index}.vtu", "") for index in range(3)]))
        self.write_file("runs/a/design.toml", "speed = 2")
        self.assert_runs({"b": 3, "runs": 3}, "preview0.vtu")
        self.assertIn({"speed": 2}, [run["design"] for run in self.inspect("runs")["runs"]])

    def test_skipped_files_next_to_a_run_are_reported(self):
        for name in "abc":
            self.write_frames(f"runs/{name}", 3)
        self.write_file("runs/a/stale.pvd", format_pvd([(0, "s-0.vtu", ""), (1, "s-1.vtu", "")]))
        self.write_file("runs/b/initial.vtu", make_square().format_vtu())
        self.write_file(
            "runs/b/view.pvtu", '<VTKFile><PUnstructuredGrid><Piece Source="x.vtu"/></PUnstructuredGrid></VTKFile>'
        )
        self.write_file("runs/c/design.toml", "speed = 2")
        self.write_frames("runs/c/slices", 3)
        self.write_frames("runs/b/out", 5, "predicted-")
        self.write_file("runs/d/mesh.vtu", make_square().format_vtu())
        self.write_file("runs/e/s-0.vtp", "")
        self.write_file("runs/design.toml", "speed = 2")
        skipped = "a/s-2.vtu b/initial.vtu b/out/predicted-0.vtu b/view.pvtu c/slices/s-0.vtu d/mesh.vtu design.toml"
        self.assert_runs({"a": 2, "b": 3, "c": 3}, *skipped.split(), "e/s-0.vtp")

    def test_restart_does_not_hide_the_run_that_it_continues(self):
        self.write_frames("runs/a", 3)
        self.write_frames("runs/b", 1)
        self.write_file("runs/b/b.pvd", format_pvd([(0, "../a/s-2.vtu", ""), (1, "s-0.vtu", "")]))
        self.assert_runs({"a": 3, "b": 2})

    def test_run_that_the_frame_pattern_excludes_is_reported(self):
        self.write_frames("runs/a", 2)
        self.write_frames("runs/b", 2, "other-")
        self.write_file("c.toml", 'import.frames = "s-*"')
        self.assert_runs({"a": 2}, "b/other-0.vtu", options="--config c.toml")

    def test_single_frames_are_runs_and_predict_reports_skipped_files(self):
        self.write_frames("runs/a", 1)
        self.write_file("runs/b/initial.vtu", make_square().format_vtu())
        self.assert_runs({"a": 1, "b": 1})
        self.write_frames("runs/b", 2)
        self.assert_command_succeeds(
            "gnnengine-import runs/b --out b.h5; gnnengine-train --data b.h5 --steps 1 --device cpu --out m"
        )
        result = self.assert_command_succeeds("gnnengine-predict --model m/model.h5 --from runs --device cpu --out p")
        self.assertIn("runs/b/initial.vtu: skipped", result.stderr)
        self.write_frames("runs/b", 2, "other-")
        self.assert_command_fails(
            "gnnengine-predict --model m/model.h5 --from runs --device cpu --out q", "same time as other-0.vtu"
        )
