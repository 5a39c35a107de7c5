"""Reading of valid and corrupt solver files."""

import random
import re
import shutil

import h5py
import numpy as np
from support import (
    HEXAHEDRON,
    POLYGON,
    QUAD,
    SOURCE_DIRECTORY,
    TETRA,
    CommandTest,
    Grid,
    format_arrays,
    format_xml,
    make_tree,
    make_triangles,
)

# A Basilisk frame from four VTK writers, and its integrals as computed on the solver's cells.
BASILISK_DIRECTORY = SOURCE_DIRECTORY / "tests/data/vtk"
SOLVER_INTEGRALS = [0.293262, 0.724602, -0.012998, 0.058063, -0.003739]


def get_integrals(frame):
    return [frame["liquid_volume"], *frame["liquid_centroid"], *frame["mean_velocity"]]


def set_half_filled_fields(grid):
    """Sets the volume fraction to 1 where x < 0.5 and the velocity to (1, 2, 0), and returns `grid`."""
    grid.cell_data = {"F": 1.0 * (grid.centres[:, 0] < 0.5), "U": np.tile([1, 2, 0], (len(grid.cells), 1))}
    return grid


def make_half_filled_tree(dimensions=2):
    return set_half_filled_fields(
        make_tree(dimensions, lambda centre, side: side > 0.3 or (side > 0.2 and centre[1] < 0.3))
    )


class Formats(CommandTest):
    def assert_half_filled(self, name, contents, nodes, dimensions=2):
        with self.subTest(name):
            self.write_file(name, contents)
            result = self.inspect(name)
            self.assertEqual(result["mesh"]["nodes"], nodes)
            expected = [0.5, *[0.25, 0.5, 0.5][:dimensions], *[1, 2, 0][:dimensions]]
            self.assert_close(get_integrals(result["frames"][0]), expected)

    def test_basilisk_writers_agree_with_the_solver(self):
        self.write_file("swap.toml", "import.swap_xy = true")
        for file in BASILISK_DIRECTORY.iterdir():
            config = " --config swap.toml" if file.suffix == ".htg" else ""
            self.assert_close(get_integrals(self.inspect(f"{file}{config}")["frames"][0]), SOLVER_INTEGRALS)

    def test_all_cell_types_are_read(self):
        for dimensions in (2, 3):
            grid = make_half_filled_tree(dimensions)
            self.assert_half_filled("tree.vtk", grid.format_legacy(), "tree", dimensions)
            grid.cell_type = QUAD if dimensions == 2 else HEXAHEDRON
            grid.cells = [cell[[0, 1, 3, 2, 4, 5, 7, 6][: len(cell)]] for cell in grid.cells]
            self.assert_half_filled("tree.vtu", grid.format_vtu(), "tree", dimensions)
        parts = [(0, 1, 2, 6), (0, 2, 3, 6), (0, 3, 7, 6), (0, 7, 4, 6), (0, 4, 5, 6), (0, 5, 1, 6)]
        tetrahedra = Grid(grid.points, [cell[list(part)] for cell in grid.cells for part in parts], TETRA)
        self.assert_half_filled("tetrahedra.vtu", set_half_filled_fields(tetrahedra).format_vtu(), "cells", 3)
        points = np.array([(0, 0, 0), (0.5, 0, 0), (1, 0, 0), (1, 1, 0), (0.5, 1, 0), (0, 1, 0), (0.5, 0.3, 0)])
        polygons = Grid(points, [[0, 1, 6, 4, 5], [1, 2, 3, 4]], POLYGON)
        self.assert_half_filled("polygons.vtk", set_half_filled_fields(polygons).format_legacy(), "cells")

    def test_structured_grids(self):
        data = {"f": [1, 0, 1, 0], "u.x": [1] * 4, "u.y": [2] * 4}
        whole_extent, piece = 'WholeExtent="0 2 0 2 0 0"', 'Extent="0 2 0 2 0 0"'
        self.assert_half_filled(
            "a.vti", format_xml("ImageData", whole_extent + ' Spacing=".5 .5 1"', piece, "", data, {}), "tree"
        )
        axes = f"<Coordinates>{format_arrays({'x': [0, 0.5, 1], 'y': [0, 0.2, 1], 'z': [0]})}</Coordinates>"
        self.assert_half_filled("a.vtr", format_xml("RectilinearGrid", whole_extent, piece, axes, data, {}), "cells")
        centres = (
            f"<Points>{format_arrays({'Points': [(x, y, 0) for y in (0.25, 0.75) for x in (0.25, 0.75)]})}</Points>"
        )
        whole_extent, piece = 'WholeExtent="0 1 0 1 0 0"', 'Extent="0 1 0 1 0 0"'
        self.assert_half_filled("a.vts", format_xml("StructuredGrid", whole_extent, piece, centres, {}, data), "tree")

    def test_point_data_on_a_tree_and_pieces_with_ghosts(self):
        grid = make_half_filled_tree()
        grid.point_data = {name: np.repeat(values, 4, 0) for name, values in grid.cell_data.items()}
        grid.cell_data = {"rank": np.zeros(len(grid.cells))}
        self.assert_half_filled("points.vtu", grid.format_vtu(), "tree")
        for index in range(2):
            piece = make_half_filled_tree()
            piece.cell_data["vtkGhostType"] = (np.arange(len(piece.cells)) + index) % 2
            self.write_file(f"p/n{index}.vtu", piece.format_vtu().replace('Float64" Name="vtkG', 'UInt8" Name="vtkG'))
        listing = '<VTKFile><PUnstructuredGrid><Piece Source="p/n0.vtu"/><Piece Source="p\\n1.vtu"/>'
        self.assert_half_filled("a.pvtu", listing + "</PUnstructuredGrid></VTKFile>", "tree")
        (self.directory / "p/n1.vtu").unlink()
        self.assert_command_fails("gnnengine-inspect a.pvtu", "p/n1.vtu: cannot be read")

    def test_vtkhdf(self):
        grid = make_half_filled_tree()
        with h5py.File(self.directory / "a.vtkhdf", "w") as file:
            root = file.create_group("VTKHDF")
            root.attrs.update(Version=[1, 0], Type=np.bytes_("UnstructuredGrid"))
            cell_count = len(grid.cells)
            root.update(Points=grid.points, Connectivity=np.ravel(grid.cells), Offsets=4 * np.arange(cell_count + 1))
            root.update(
                NumberOfPoints=[4 * cell_count], NumberOfCells=[cell_count], NumberOfConnectivityIds=[4 * cell_count]
            )
            root["Types"] = np.full(cell_count, grid.cell_type, np.uint8)
            root.create_group("CellData").update({name: 1.0 * values for name, values in grid.cell_data.items()})
        self.assert_half_filled("a.vtkhdf", (self.directory / "a.vtkhdf").read_bytes(), "tree")

    def test_ascii_variants_and_nan_values(self):
        grid = make_half_filled_tree()
        original = grid.format_legacy()
        self.assert_half_filled("A.VTK", "\ufeff" + original.replace("\n", "\r\n"), "tree")
        self.assert_half_filled("unended.vtk", original.rstrip(), "tree")
        self.assert_half_filled("commas.vtk", original[:30] + re.sub(r"(\d)\.(\d)", r"\1,\2", original[30:]), "tree")
        grid.cell_data["cs"] = grid.cell_data["F"]
        grid.cell_data = {"p": np.where(grid.cell_data["cs"] > 0, 1, np.nan), **grid.cell_data}
        self.write_file("solid.vtk", grid.format_legacy().replace(" nan", " -nan"))
        self.assert_close(self.inspect("solid.vtk")["frames"][0]["liquid_volume"], 0.5)
        del grid.cell_data["cs"]
        self.write_file("fluid.vtk", grid.format_legacy())
        self.assert_command_fails("gnnengine-inspect fluid.vtk", "fluid.vtk: field 'p' is nan")


class Runs(CommandTest):
    def test_times_come_from_the_listing_then_the_file_then_its_name(self):
        for name, time in (("s-1", 7), ("s-2", 5), ("s-10", 6)):
            self.write_file(f"stored/{name}.vtk", make_half_filled_tree().format_legacy(time))
            self.write_file(f"named/{name},5_Re100.vtk", make_half_filled_tree().format_legacy())
        self.write_file("named/mesh2d.vtk", "no frame")
        for index in (1, 2):
            self.write_file(f"named/facets-{index}.vtk", "# vtk DataFile Version 2.0\n\nASCII\nDATASET POLYDATA\n")
        self.assertEqual(self.get_frame_times("named"), [1.5, 2.5, 10.5])
        self.assertEqual(self.get_frame_times("stored"), [5, 6, 7])
        rows = '<DataSet timestep="0,5" file="s-2.vtk"/><DataSet timestep="0.25" file="s-1.vtk"/>'
        self.write_file("stored/all.pvd", f"<VTKFile><Collection>{rows}</Collection></VTKFile>")
        self.assertEqual(self.get_frame_times("stored"), [0.25, 0.5])

    def test_two_series_require_a_frame_pattern(self):
        for name in ("a-1.vtk", "a-2.vtk", "b-2.vtk", "b-3.vtk"):
            self.write_file(f"run/{name}", make_half_filled_tree().format_legacy())
        self.assert_command_fails("gnnengine-import run --out d.h5 --skip-damaged", "same time as", "import.frames")
        self.write_file("c.toml", 'import.frames = "b-*"')
        self.assertEqual(self.get_frame_times("run --config c.toml"), [2, 3])

    def write_run(self, name, times):
        for time in times:
            self.write_file(f"{name}/s-{time}.vtk", make_half_filled_tree().format_legacy())

    def test_nested_runs_are_appended_once_and_differing_time_steps_are_reported(self):
        self.write_run("all/a/vtk", [0, 1, 2])
        self.write_file("all/a/design.toml", "speed = 2")
        self.write_file("all/mesh-1.vtk", "no run")
        self.assert_command_succeeds("gnnengine-import all --out d.h5 --append")
        self.write_run("all/b", [0, 2, 4])
        for _ in range(2):
            result = self.assert_command_succeeds("gnnengine-import all --out d.h5 --append")
            self.assertEqual(result.stdout, "d.h5: 2 runs, 6 frames\n")
        self.assertEqual(
            [(r["name"], r["design"]) for r in self.inspect("d.h5")["runs"]], [("a", {"speed": 2}), ("b", {})]
        )
        self.assertIn(
            "b has a time step of 2, but a has 1",
            self.assert_command_succeeds("gnnengine-import all --out e.h5").stderr,
        )
        # Run b has no speed, which is reported first unless the model takes no run values.
        self.assert_command_fails(
            "gnnengine-train --data d.h5 --set model.run_values=[] --out run", "run b has a time step of 2"
        )

    def test_runs_are_appended_to_a_version_1_data_set(self):
        shutil.copy(SOURCE_DIRECTORY / "tests/data/data-set-v1.h5", self.directory / "d.h5")
        original = self.inspect("d.h5")["runs"]
        self.write_run("z", [0, 1])
        self.assert_command_succeeds("gnnengine-import z --out d.h5 --append")
        self.assertEqual(self.inspect("d.h5")["runs"][:2], original)

    def test_all_invalid_files_are_reported_and_skip_damaged_imports_the_rest(self):
        self.write_run("good", [0, 1])
        self.assert_command_succeeds("gnnengine-import good --out d.h5")
        original = (self.directory / "d.h5").read_bytes()
        self.write_run("runs/a", range(6))
        incomplete = make_half_filled_tree()
        del incomplete.cell_data["U"]
        self.write_file("runs/a/s-5.vtk", incomplete.format_legacy())
        self.write_file("runs/a/s-3.vtk", make_half_filled_tree().format_legacy().rstrip())
        self.write_file("runs/b/run.pvd", "<VTKFile><Collection>")
        errors = self.assert_command_fails("gnnengine-import runs --out d.h5 --append", "run.pvd: truncated").stderr
        self.assertRegex(errors, r"(?s)s-3.vtk: truncated.*s-5.vtk: the frame has the fields F \(\w+\) but")
        self.assertEqual((self.directory / "d.h5").read_bytes(), original)
        self.assert_command_succeeds("gnnengine-import runs --out e.h5 --skip-damaged")
        self.assertEqual(self.get_frame_times("e.h5"), [0, 1, 2, 4])
        self.assertIn(
            "from 2 samples", self.assert_command_succeeds("gnnengine-train --data e.h5 --steps 1 --out run").stderr
        )

    def test_changing_unstructured_mesh_is_refused(self):
        for time in range(3):
            self.write_file(f"run/s-{time}.vtu", set_half_filled_fields(make_triangles(seed=time // 2)).format_vtu())
        self.assert_command_fails("gnnengine-inspect run", "s-2.vtu: the mesh differs from that of s-0.vtu")


class InvalidFiles(CommandTest):
    def test_invalid_cells_are_refused(self):
        for make_grid in (make_half_filled_tree, lambda: make_half_filled_tree(3), make_triangles):
            duplicated, collapsed, moved, dangling = (make_grid() for _ in range(4))
            duplicated.cells.append(duplicated.cells[3])
            collapsed.cells[5] = np.resize(collapsed.cells[5][:2], len(collapsed.cells[5]))
            moved.points[moved.cells[20][0]] += (-0.3, -0.2, 0)
            dangling.cells[2][0] = 10**6
            for grid, cause in ((duplicated, "overlap"), (collapsed, "collapsed"), (moved, "overlap")):
                self.write_file("a.vtu", set_half_filled_fields(grid).format_vtu())
                self.assert_command_fails("gnnengine-inspect a.vtu", "a.vtu", cause)
            dangling.cell_data = {"p": np.zeros(len(dangling.cells))}
            self.write_file("a.vtk", dangling.format_legacy())
            self.assert_command_fails("gnnengine-inspect a.vtk", "a.vtk: cell 2: point index 1000000")

    def test_oversized_counts_are_refused_under_a_memory_limit(self):
        grid = make_half_filled_tree()
        cell_count = len(grid.cells)
        extent = 'Extent="0 99999 0 99999 0 0"'
        deep = set_half_filled_fields(make_tree(2, lambda centre, side: centre.max() < side and side > 2**-22))
        for name, contents, cause in (
            ("a.vtk", grid.format_legacy().replace(f"CELLS {cell_count}", "CELLS 300000000"), "limit of 200000000"),
            ("b.vtk", grid.format_legacy().replace(f"U 3 {cell_count}", "U 3 600000000"), "invalid for its size"),
            ("c.vtu", grid.format_vtu().replace(f'Cells="{cell_count}"', 'Cells="190000000"'), "invalid for its size"),
            ("d.vti", format_xml("ImageData", "Whole" + extent, extent, "", {"p": [1]}, {}), "limit of 200000000"),
            ("e.vtu", deep.format_vtu(), "deeper than the limit of 20 levels"),
        ):
            self.write_file(name, contents)
            self.assert_command_fails(f"{self.get_memory_limit_command()} gnnengine-inspect {name}", name, cause)

    def test_truncated_files_are_refused_and_corrupt_files_never_crash(self):
        generator = random.Random(1)
        files = {file.name: file.read_bytes() for file in sorted(BASILISK_DIRECTORY.iterdir())}
        files |= {
            "a.vtk": make_half_filled_tree(3).format_legacy().encode(),
            "b.vtu": set_half_filled_fields(make_triangles()).format_vtu().encode(),
        }
        for name, original in files.items():
            suffix, truncated_count = name[name.rindex(".") :], 12
            for index in range(40):
                contents = bytearray(original)
                offset = generator.randrange(min(len(original) - 2, 2000) if index % 2 else len(original) - 2)
                if index < truncated_count:
                    del contents[offset:]
                elif index < 24:
                    contents[offset : offset + 8] = generator.randbytes(8)
                else:
                    contents = original
                self.write_file(f"{name}.run/s-{index}{suffix}", contents)
            result = self.assert_command_fails(
                f"{self.get_memory_limit_command()} gnnengine-import {name}.run --out d.h5", f"{name}.run/s-"
            )
            reported_indices = {
                int(index) for index in re.findall(rf"^[^:]*: {name}.run/s-(\d+)", result.stderr, re.MULTILINE)
            }
            self.assertLessEqual(set(range(truncated_count)), reported_indices, name)
            self.assertLess(max(reported_indices), 24, name)
