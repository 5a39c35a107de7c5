"""Writers of small VTK files, and a base class that runs shell commands in a temporary directory."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

SOURCE_DIRECTORY = Path(__file__).resolve().parents[2]
BIN_DIRECTORY = Path(os.environ.get("GNNENGINE_BIN_DIR", SOURCE_DIRECTORY / "build/bin"))
SMALL_MODEL_OPTIONS = "--device cpu --threads 1 --set model.width=16 --set model.blocks=2"
# Open MPI otherwise refuses root, and more ranks than cores.
MPIRUN_ENVIRONMENT = dict.fromkeys(
    ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"), "1"
) | {"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}
TRIANGLE, POLYGON, PIXEL, QUAD, TETRA, VOXEL, HEXAHEDRON = 5, 7, 8, 9, 10, 11, 12


@dataclass
class Grid:
    points: np.ndarray
    cells: list
    cell_type: int
    cell_data: dict = field(default_factory=dict)
    point_data: dict = field(default_factory=dict)

    @property
    def centres(self):
        return np.array([self.points[cell].mean(0) for cell in self.cells])

    def format_legacy(self, time=None):
        lines = ["# vtk DataFile Version 3.0", "title", "ASCII", "DATASET UNSTRUCTURED_GRID"]
        if time is not None:
            lines += ["FIELD FieldData 1", "TimeValue 1 1 double", str(time)]
        lines += [f"POINTS {len(self.points)} double", format_values(self.points)]
        lines += [f"CELLS {len(self.cells)} {sum(len(cell) + 1 for cell in self.cells)}"]
        lines += [format_values([len(cell), *cell]) for cell in self.cells]
        lines += [f"CELL_TYPES {len(self.cells)}", format_values([self.cell_type] * len(self.cells))]
        for keyword, data in (("CELL_DATA", self.cell_data), ("POINT_DATA", self.point_data)):
            if data:
                lines += [f"{keyword} {len(next(iter(data.values())))}", f"FIELD data {len(data)}"]
            for name, values in data.items():
                lines += [f"{name} {count_components(values)} {len(values)} double", format_values(values)]
        return "\n".join(lines) + "\n"

    def format_vtu(self):
        cells = {"connectivity": np.concatenate(self.cells), "offsets": np.cumsum([len(c) for c in self.cells])}
        body = f"<Points>{format_arrays({'Points': self.points})}</Points><Cells>{format_arrays(cells, 'Int32')}"
        body += f"{format_arrays({'types': [self.cell_type] * len(self.cells)}, 'UInt8')}</Cells>"
        piece_attributes = f'NumberOfPoints="{len(self.points)}" NumberOfCells="{len(self.cells)}"'
        return format_xml("UnstructuredGrid", "", piece_attributes, body, self.cell_data, self.point_data)


def format_values(values):
    return " ".join(f"{value:.7g}" for value in np.ravel(values))


def count_components(values):
    return np.size(values) // len(values)


def format_arrays(data, value_type="Float64"):
    return "".join(
        f'<DataArray type="{value_type}" Name="{name}" NumberOfComponents="{count_components(values)}" format="ascii">'
        f"{format_values(values)}</DataArray>\n"
        for name, values in data.items()
    )


def format_xml(grid_type, grid_attributes, piece_attributes, body, cell_data, point_data):
    body += f"<CellData>{format_arrays(cell_data)}</CellData><PointData>{format_arrays(point_data)}</PointData>"
    piece = f"<Piece {piece_attributes}>{body}</Piece>"
    return f'<VTKFile type="{grid_type}"><{grid_type} {grid_attributes}>{piece}</{grid_type}></VTKFile>\n'


def make_tree(dimensions, should_split, lower=(0, 0, 0), size=1.0):
    """Returns a quadtree or octree with unshared points, refined wherever `should_split(centre, size)` is true."""
    corners = np.array([[bits >> axis & 1 for axis in range(3)] for bits in range(1 << dimensions)])
    leaves, pending_cells = [], [(np.array(lower, float), size)]
    while pending_cells:
        lower_corner, cell_size = pending_cells.pop()
        if should_split(lower_corner + cell_size * corners.mean(0), cell_size):
            pending_cells += [(lower_corner + corner * cell_size / 2, cell_size / 2) for corner in corners]
        else:
            leaves.append(lower_corner + corners * cell_size)
    cells = np.arange(len(leaves) * len(corners)).reshape(len(leaves), -1)
    return Grid(np.concatenate(leaves), list(cells), PIXEL if dimensions == 2 else VOXEL)


def make_triangles(cells_per_side=8, seed=0):
    """Returns a triangulation of the unit square whose interior points are randomly perturbed."""
    points = np.array([(x, y, 0) for y in range(cells_per_side + 1) for x in range(cells_per_side + 1)], float)
    is_interior = ((points[:, :2] > 0) & (points[:, :2] < cells_per_side)).all(1)
    points[is_interior, :2] += np.random.default_rng(seed).uniform(-0.2, 0.2, (is_interior.sum(), 2))
    row_stride = cells_per_side + 1
    lower_left_corners = [y * row_stride + x for y in range(cells_per_side) for x in range(cells_per_side)]
    cells = [[i, i + 1, i + row_stride] for i in lower_left_corners] + [
        [i + 1, i + row_stride + 1, i + row_stride] for i in lower_left_corners
    ]
    return Grid(points / cells_per_side, cells, TRIANGLE)


class CommandTest(unittest.TestCase):
    timeout = 280

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write_file(self, name, contents):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def get_environment(self):
        search_path = f"{Path(sys.executable).parent}:{BIN_DIRECTORY}:{SOURCE_DIRECTORY / 'tools'}:{os.environ['PATH']}"
        return os.environ | MPIRUN_ENVIRONMENT | {"PATH": search_path}

    def run_command(self, command_line):
        return subprocess.run(
            ["bash", "-ec", command_line],
            cwd=self.directory,
            env=self.get_environment(),
            capture_output=True,
            errors="replace",
            timeout=self.timeout,
        )

    def assert_command_succeeds(self, command_line):
        result = self.run_command(command_line)
        self.assertEqual(result.returncode, 0, f"{command_line}\n{result.stdout}{result.stderr}")
        return result

    def assert_command_fails(self, command_line, *expected_fragments):
        """Asserts exit status 1, and that the last line of stderr contains each of `expected_fragments`."""
        result = self.run_command(command_line)
        self.assertEqual(result.returncode, 1, f"{command_line}\n{result.stderr}")
        for fragment in expected_fragments:
            self.assertIn(fragment, result.stderr.strip().rpartition("\n")[2])
        return result

    def inspect(self, arguments):
        return json.loads(self.assert_command_succeeds(f"gnnengine-inspect {arguments} --json").stdout)

    def render_page(self, name, script):
        """Asserts that the page `name` has no external resources, and returns its DOM after running `script`."""
        page = (self.directory / name).read_text()
        self.assertEqual(re.findall(r"""\b(?:src|href)=["'][^"']*|url\(""", page), [])
        if not shutil.which("chromium"):
            raise unittest.SkipTest("there is no chromium")
        self.write_file("scripted.html", f"{page}<script>{script}</script>")
        options = "--headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=profile"
        return self.assert_command_succeeds(f"chromium {options} --dump-dom scripted.html").stdout

    def get_frame_times(self, arguments):
        return [frame["time"] for frame in self.inspect(arguments)["frames"]]

    def assert_close(self, actual, expected, tolerance=1e-5):
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)

    def get_memory_limit_command(self):
        """Returns a shell prefix that limits the address space to 2 GB, or "" under a sanitizer, which needs more."""
        return "" if os.environ.get("GNNENGINE_SANITIZED") else "ulimit -v 2000000;"

    def run_documentation_examples(self, page):
        """Runs the sh and python blocks of `page`, and writes other blocks to the file named in their first line."""
        (self.directory / "build").mkdir()
        (self.directory / "build/bin").symlink_to(BIN_DIRECTORY)
        (self.directory / "docs").symlink_to(SOURCE_DIRECTORY / "docs")
        blocks = re.findall(r"```(\w+)\n(.*?)```", (SOURCE_DIRECTORY / page).read_text(), re.DOTALL)
        self.assertGreater(len(blocks), 2)
        for language, block in blocks:
            if language == "sh":
                self.assert_command_succeeds(block)
            elif language == "python":
                self.assertLessEqual(block.count("\n"), 20)
                self.assert_command_succeeds(f"python {self.write_file('example.py', block)}")
            else:
                self.write_file(block.split()[1], block)
