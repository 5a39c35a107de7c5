"""Polyhedra, Lagrange and Bezier cells, and cells with repeated corners."""

import numpy as np
from support import HEXAHEDRON, CommandTest, Grid, format_arrays

POLYHEDRON, LAGRANGE_TRIANGLE, LAGRANGE_HEXAHEDRON, BEZIER_HEXAHEDRON = 42, 69, 72, 79
BOX_FACES = [(0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)]
# Two boxes, with the volumes 6 and 18.
BOX_POINTS = np.array([(x, y, z) for z in (0, 3) for y in (0, 2) for x in (0, 1, 4)])
BOXES = np.array([0, 1, 4, 3, 6, 7, 10, 9]) + np.array([[0], [1]])


def make_face_stream(box, faces=BOX_FACES):
    return [len(faces), *np.concatenate([[len(face), *box[list(face)]] for face in faces])]


def make_box_grid(cells, cell_type):
    """Returns a grid in which the first half of `cells` is filled with liquid."""
    return Grid(BOX_POINTS, list(cells), cell_type, {"f": np.repeat([1, 0], len(cells) // 2)})


def format_face_arrays_vtu(**overrides):
    """Returns BOXES as polyhedra in the layout that VTK writes since version 9.4."""
    arrays = {
        "face_connectivity": BOXES[:, BOX_FACES].ravel(),
        "face_offsets": 4 * np.arange(1, 13),
        "polyhedron_to_faces": np.arange(12),
        "polyhedron_offsets": [6, 12],
    }
    face_arrays = format_arrays(arrays | overrides, "Int64")
    return make_box_grid(BOXES, POLYHEDRON).format_vtu().replace("</Cells>", f"{face_arrays}</Cells>")


class CellTypes(CommandTest):
    def test_volumes_and_centroids_agree(self):
        wedges = [box[corners] for box in BOXES for corners in ([0, 1, 2, 2, 4, 5, 6, 6], [0, 2, 3, 0, 4, 6, 7, 4])]
        for name, contents in (
            ("polyhedra.vtk", make_box_grid([make_face_stream(box) for box in BOXES], POLYHEDRON).format_legacy()),
            ("polyhedra.vtu", format_face_arrays_vtu()),
            ("lagrange.vtu", make_box_grid(BOXES, LAGRANGE_HEXAHEDRON).format_vtu()),
            ("bezier.vtu", make_box_grid(BOXES, BEZIER_HEXAHEDRON).format_vtu()),
            ("wedges.vtu", make_box_grid(wedges, HEXAHEDRON).format_vtu()),
        ):
            with self.subTest(name):
                self.write_file(name, contents)
                frame = self.inspect(name)["frames"][0]
                self.assert_close([frame["liquid_volume"], *frame["liquid_centroid"]], [6, 0.5, 1, 1.5])

    def test_invalid_and_higher_order_cells_are_refused(self):
        open_boxes = make_box_grid([make_face_stream(box, BOX_FACES[1:]) for box in BOXES], POLYHEDRON)
        for name, contents, cause in (
            ("open.vtk", open_boxes.format_legacy(), "cell 0 is not closed"),
            ("no-faces.vtu", make_box_grid(BOXES, POLYHEDRON).format_vtu(), "cell 0 is a polyhedron without faces"),
            ("short.vtu", format_face_arrays_vtu(polyhedron_offsets=[6, 13]), "corrupt"),
            ("unsorted.vtu", format_face_arrays_vtu(polyhedron_offsets=[13, 12]), "non-decreasing"),
            ("quadratic.vtu", make_box_grid(BOXES[:, :6], LAGRANGE_TRIANGLE).format_vtu(), "higher orders"),
        ):
            with self.subTest(name):
                self.write_file(name, contents)
                self.assert_command_fails(f"gnnengine-inspect {name}", name, cause)
