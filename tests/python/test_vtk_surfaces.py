"""Frames that consist of several files: blocks, boundary surfaces and fields. Also surfaces as frames."""

import json
import shutil

import h5py
import numpy as np
from support import HEXAHEDRON, QUAD, CommandTest, Grid, format_arrays, format_values, format_xml, make_triangles
from test_vtk_layouts import format_pvd, get_frame_values, get_ranges, make_square

LINE = 3


def make_flow(**cell_data):
    """Returns the unit square as 8 triangles, with a constant value of each field."""
    grid = make_triangles(2)
    grid.cell_data = {name: np.tile(value, (8, 1)) for name, value in (cell_data or {"p": 1}).items()}
    return grid


def make_lines(y, **cell_data):
    """Returns two line segments across the unit square."""
    return Grid(np.array([(x, y, 0) for x in (0, 0.5, 1)]), [[0, 1], [1, 2]], LINE, cell_data)


def make_cubes():
    """Returns 2 x 2 x 2 unit cubes, and the faces of their sides y = 2 and y = 0."""
    points = np.array([(x, y, z) for z in range(3) for y in range(3) for x in range(3)], float)
    corners = np.array([0, 1, 4, 3, 9, 10, 13, 12])
    cells = [corners + x + 3 * y + 9 * z for z in range(2) for y in range(2) for x in range(2)]
    sides = [[np.array([0, 1, 10, 9]) + x + 3 * y + 9 * z for z in range(2) for x in range(2)] for y in (2, 0)]
    return Grid(points, cells, HEXAHEDRON, {"U": np.zeros((8, 3))}), *(Grid(points, faces, QUAD) for faces in sides)


def format_vtp(grid):
    section = "Lines" if grid.cell_type == LINE else "Polys"
    cells = {"connectivity": np.concatenate(grid.cells), "offsets": np.cumsum([len(cell) for cell in grid.cells])}
    body = f"<Points>{format_arrays({'Points': grid.points})}</Points>"
    body += f"<{section}>{format_arrays(cells, 'Int32')}</{section}>"
    attributes = f'NumberOfPoints="{len(grid.points)}" NumberOf{section}="{len(grid.cells)}"'
    return format_xml("PolyData", "", attributes, body, grid.cell_data, grid.point_data)


def format_legacy_surface(grid, title="title", time=None):
    cell_types = f"CELL_TYPES {len(grid.cells)}\n{format_values([grid.cell_type] * len(grid.cells))}\n"
    text = grid.format_legacy(time).replace(cell_types, "").replace("UNSTRUCTURED_GRID", "POLYDATA")
    return text.replace("CELLS", "LINES" if grid.cell_type == LINE else "POLYGONS").replace("title", title)


def format_vtm(blocks, time=None):
    time_array = f'<DataArray type="Float64" Name="TimeValue" NumberOfTuples="1" format="ascii">{time}</DataArray>'
    field_data = "" if time is None else f"<FieldData>{time_array}</FieldData>"
    body = f"<vtkMultiBlockDataSet>{blocks}</vtkMultiBlockDataSet>{field_data}"
    return f'<VTKFile type="vtkMultiBlockDataSet" version="1.0">{body}</VTKFile>'


class PatchTest(CommandTest):
    def import_run(self, path):
        """Returns the skip messages, and the last frame's values by patch and field. `path` must hold one run."""
        messages = self.assert_command_succeeds(f"gnnengine-import {path} --out d.h5 --overwrite").stderr.splitlines()
        with h5py.File(self.directory / "d.h5") as file:
            (run,) = file["runs"].values()
            conditions = run[f"frames/{len(run['frames']) - 1}"].get("conditions", {})
            patches = {
                name: {field: group["values"][:].tolist() for field, group in conditions.get(name, {}).items()}
                for name in run.get("patches", {})
            }
        return [message for message in messages if ": skipped (" in message], patches


class FoamExports(PatchTest):
    STEPS = ((0, 0), (20, 0.05), (40, 0.1))

    def write_export(self, is_legacy):
        """Writes the layout of foamToVTK. The cells are cubes, so without their patches they would be a tree."""
        shutil.rmtree(self.directory / "duct", ignore_errors=True)
        volume, lid, floor = make_cubes()
        for step, time in self.STEPS:
            lid.cell_data = {"U": np.tile([1 + time, 0, 0], (4, 1))}
            floor.cell_data = {"U": np.zeros((4, 3)), "patchID": np.ones(4)}
            patches = {"lid": lid, "floor": floor}
            if is_legacy:
                self.write_file(f"duct/VTK/old_{step}.vtk", volume.format_legacy(time))
                for name, patch in patches.items():
                    self.write_file(f"duct/VTK/{name}/{name}_{step}.vtk", format_legacy_surface(patch, name, time))
                continue
            self.write_file(f"duct/VTK/old_{step}/internal.vtu", volume.format_vtu())
            for name, patch in patches.items():
                self.write_file(f"duct/VTK/old_{step}/boundary/{name}.vtp", format_vtp(patch))
            rows = "".join(f'<DataSet name="{name}" file="old_{step}/boundary/{name}.vtp"/>' for name in patches)
            boundary = f'<Block name="boundary">{rows}</Block>'
            self.write_file(f"duct/VTK/old_{step}/boundary.vtm", format_vtm(boundary.replace(f"old_{step}/", "")))
            self.write_file(
                f"duct/VTK/old_{step}.vtm", format_vtm(f'<DataSet file="old_{step}/internal.vtu"/>{boundary}')
            )
        return self.write_series(self.STEPS, is_legacy)

    def write_series(self, steps, is_legacy):
        rows = [{"name": f"_{step}" if is_legacy else f"old_{step}.vtm", "time": time} for step, time in steps]
        name = f"duct/VTK/old.{'vtk' if is_legacy else 'vtm'}.series"
        self.write_file(name, json.dumps({"files": rows}, separators=(", ", " : ")))
        return name

    def test_both_forms_give_the_times_name_design_and_patches_of_the_case(self):
        expected_patches = {"floor": {"U": [[0, 0, 0]] * 4}, "lid": {"U": [[1.1, 0, 0]] * 4}}
        for is_legacy in (False, True):
            series = self.write_export(is_legacy)
            self.write_file("duct/design.toml", "speed = 2")
            for path in (".", "duct/VTK", series):
                with self.subTest(path=path, is_legacy=is_legacy):
                    self.assertEqual(self.import_run(path), ([], expected_patches))
                    (run,) = self.inspect("d.h5")["runs"]
                    self.assertEqual((run["name"], run["design"]), ("duct", {"speed": 2}))
                    self.assertEqual(get_frame_values(run, "time"), [0, 0.05, 0.1])

    def test_missing_patch_file_is_an_error(self):
        for is_legacy, name in ((False, "old_20/boundary/lid.vtp"), (True, "lid/lid_20.vtk")):
            self.write_export(is_legacy)
            (self.directory / "duct/VTK" / name).unlink()
            self.assert_command_fails("gnnengine-inspect duct", f"{name}: cannot be read")

    def test_second_legacy_export_does_not_hide_the_first(self):
        self.write_export(is_legacy=True)
        self.write_series(self.STEPS[2:], is_legacy=True)
        self.assertEqual(self.get_frame_times("duct"), [0, 0.05, 0.1])


class MultiBlockFiles(CommandTest):
    def test_nested_blocks_form_one_frame_at_the_stored_time(self):
        for step in range(2):
            for block in range(2):
                self.write_file(f"run/s{step}/b{block}.vtu", make_square(block, f=(1 + step + block) / 4).format_vtu())
            self.write_file(f"run/s{step}/inner.vtm", format_vtm('<Block><DataSet file="b1.vtu"/><DataSet/></Block>'))
            blocks = f'<DataSet file="s{step}/b0.vtu"/><DataSet file="s{step}/inner.vtm"/>'
            self.write_file(f"run/s{step}.vtm", format_vtm(blocks, time=0.5 + step))
        run = self.inspect("run")
        self.assertEqual(get_frame_values(run, "time"), [0.5, 1.5])
        self.assertEqual(get_frame_values(run, "liquid_volume"), [0.75, 1.25])

    def test_invalid_block_lists_are_refused(self):
        for name, contents, cause in (
            ("a.vtm", format_vtm('<DataSet file="a.vtm"/>'), "a block of itself"),
            ("a.vtm", format_vtm("<Block/>"), "lists no blocks"),
            ("a.vtm", format_vtm("<Block>" * 200 + "</Block>" * 200), "deeper than the limit"),
            ("a.vtm", format_vtm("<Block/>")[:-20], "truncated"),
            ("a.vthb", format_vtm("<Block/>"), "only supported multi-block formats"),
        ):
            path = self.write_file(f"run/{name}", contents)
            self.assert_command_fails("gnnengine-inspect run", name, cause)
            path.unlink()


class BoundarySeries(PatchTest):
    def write_series(self, pattern, make_contents, steps=range(3)):
        for step in steps:
            self.write_file(f"run/{pattern.format(step)}", make_contents(step))

    def test_surfaces_on_the_boundary_are_patches_in_every_format(self):
        self.write_series("flow_{}.vtu", lambda _: make_flow().format_vtu())
        self.write_series("surface_{}.vtu", lambda step: make_lines(1, p=[step, 7]).format_vtu())
        bottom = make_lines(0)
        bottom.cells, bottom.point_data = [[2, 1, 0]], {"p": [1, 2, 4]}
        for pattern, format_file in (("wall2_{}.vtp", format_vtp), ("wall2/{}.vtk", format_legacy_surface)):
            self.write_series(pattern, lambda _, format_file=format_file: format_file(bottom))
            self.assertEqual(self.import_run("run"), ([], {"surface": {"p": [2, 7]}, "wall2": {"p": [3, 1.5]}}))
            self.assert_command_succeeds("rm -r run/wall2*")

    def test_listed_surfaces_belong_to_the_frame_of_their_time(self):
        self.write_series("flow_{}.vtu", lambda _: make_flow().format_vtu())
        self.write_series("lid_{}.vtp", lambda step: format_vtp(make_lines(1, p=[step, step])), range(5))
        frames = [(step, f"flow_{step}.vtu", "") for step in range(3)]
        lids = [(step / 2, f"lid_{step}.vtp", "") for step in range(5)]
        self.write_file("run/flow.pvd", format_pvd(frames + lids))
        self.assertEqual(self.import_run("run")[1], {"lid": {"p": [4, 4]}})
        self.write_file("run/flow.pvd", format_pvd(frames))
        self.write_file("run/lid.pvd", format_pvd(lids))
        self.assertEqual(self.import_run("run")[1], {"lid": {"p": [4, 4]}})

    def test_other_surfaces_are_skipped_with_one_message(self):
        points_only = make_flow(rank=0)
        points_only.point_data = {"p": np.ones(9)}
        for frame, surface, reason in (
            (make_flow(), format_vtp(make_lines(0.3)), "not on the boundary"),
            (make_flow(), "", "corrupt"),
            (make_square(), format_vtp(make_lines(1, p=[1, 2])), "a tree"),
            (points_only, format_vtp(make_lines(1, p=[1, 2])), "point data"),
        ):
            with self.subTest(reason):
                self.write_series("flow_{}.vtu", lambda _, frame=frame: frame.format_vtu())
                self.write_series("facets_{}.vtp", lambda _, surface=surface: surface)
                (message,), patches = self.import_run("run")
                self.assertRegex(message, f"facets_0.vtp.*{reason}")
                self.assertEqual(patches, {})

    def test_frame_without_the_patch_of_the_others_is_refused(self):
        self.write_series("flow_{}.vtu", lambda _: make_flow().format_vtu())
        self.write_series("lid_{}.vtp", lambda _: format_vtp(make_lines(1, p=[1, 2])), (0, 2))
        self.assert_command_fails("gnnengine-inspect run", "flow_1.vtu", "patches")


class SurfaceFrames(CommandTest):
    def test_planar_surfaces_are_frames_unless_there_are_others(self):
        for step in range(2):
            self.write_file(f"runs/xml/s-{step}.vtp", format_vtp(make_flow(f=step)))
            self.write_file(f"runs/legacy/s-{step}.vtk", format_legacy_surface(make_flow(f=step)))
        for path in ("runs/xml", "runs/legacy"):
            self.assert_close(get_frame_values(self.inspect(path), "liquid_volume"), [0, 1])
        self.assertIn("xml/s-0.vtp and 1 more: skipped", self.assert_command_succeeds("gnnengine-inspect runs").stderr)
        self.write_file("runs/xml/design.toml", "speed = 2")
        self.write_file("runs/xml/s.pvd", format_pvd([(0.5 + step, f"s-{step}.vtp", "") for step in range(2)]))
        times = {run["name"]: get_frame_values(run, "time") for run in self.inspect("runs")["runs"]}
        self.assertEqual(times, {"legacy": [0, 1], "xml": [0.5, 1.5]})

    def test_lines_and_excess_values_are_refused(self):
        for grid, cause in ((make_lines(0, p=[1, 2]), "only points and lines"), (make_flow(p=1), "has 9 values")):
            self.write_file("a.vtp", format_vtp(grid).replace("1 1 1 1 1 1 1 1", "1 1 1 1 1 1 1 1 1"))
            self.assert_command_fails("gnnengine-inspect a.vtp", "a.vtp", cause)


class FilePerField(CommandTest):
    def write_fields(self, **fields):
        for step in range(2):
            for name, value in fields.items():
                self.write_file(f"run/{name}.{step}.vtu", make_flow(**{name: value + step}, rank=0).format_vtu())

    def test_components_are_merged_before_the_axes_are_swapped(self):
        self.write_fields(Ux=1, Uy=5)
        self.write_file("c.toml", "import.swap_xy = true")
        self.assert_close(get_frame_values(self.inspect("run --config c.toml"), "mean_velocity"), [[5, 1], [6, 2]])

    def test_rows_of_a_listing_are_merged_for_each_part(self):
        rows = []
        for part in range(2):
            for name, value in (("f", 0.5), ("p", part)):
                self.write_file(f"run/{name}{part}.vtu", make_square(part, **{name: value}).format_vtu())
                rows.append((0, f"{name}{part}.vtu", f'part="{part}"'))
        self.write_file("run/all.pvd", format_pvd(rows))
        run = self.inspect("run")
        self.assertEqual((get_ranges(run), run["frames"][0]["cells"]), ({"f": [0.5, 0.5], "p": [0, 1]}, 8))

    def test_files_that_contradict_each_other_are_refused(self):
        self.write_fields(f=0, p=3)
        for grid, cause in ((make_square(p=1), "the mesh differs"), (make_flow(p=1, rank=1), "field 'rank' differ")):
            self.write_file("run/p.0.vtu", grid.format_vtu())
            self.assert_command_fails("gnnengine-inspect run", "p.0.vtu", "f.0.vtu", cause)

    def test_series_with_the_same_numbers_but_other_stored_times_are_consecutive(self):
        for index, name in enumerate(("first-0", "first-1", "restart-0", "restart-1")):
            self.write_file(f"run/{name}.vtk", make_flow().format_legacy(index / 2))
        self.assertEqual(self.get_frame_times("run"), [0, 0.5, 1, 1.5])
