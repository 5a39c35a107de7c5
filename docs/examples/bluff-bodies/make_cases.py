#!/usr/bin/env python3
"""Generates random bluff bodies, and solves the laminar flow around each with snappyHexMesh and simpleFoam.

Writes DIRECTORY/body-N/, an OpenFOAM case whose patch "body" is the wall, and DIRECTORY/body-N.stl.
"""

import argparse
import itertools
import math
import random
import shutil
import subprocess
from pathlib import Path

Point = tuple[float, float, float]

COMMANDS = (
    "blockMesh",
    "snappyHexMesh -overwrite",
    "simpleFoam",
    "simpleFoam -postProcess -func wallShearStress -latestTime",
)
BOUNDARY_CONDITIONS = {
    "U": "inlet {type fixedValue; value uniform (1 0 0);} outlet {type zeroGradient;} sides {type slip;} "
    "body {type noSlip;}",
    "p": 'outlet {type fixedValue; value uniform 0;} "(inlet|sides|body)" {type zeroGradient;}',
}
DICTIONARIES = {
    "constant/transportProperties": "transportModel Newtonian; nu 0.01;",
    "constant/turbulenceProperties": "simulationType laminar;",
    "system/controlDict": "application simpleFoam; startFrom startTime; startTime 0; stopAt endTime; endTime 200; "
    "deltaT 1; writeControl timeStep; writeInterval 200;",
    "system/fvSchemes": """ddtSchemes {default steadyState;} gradSchemes {default Gauss linear;}
        divSchemes {default Gauss linear; div(phi,U) bounded Gauss linearUpwind grad(U);}
        laplacianSchemes {default Gauss linear corrected;} interpolationSchemes {default linear;}
        snGradSchemes {default corrected;}""",
    "system/fvSolution": """solvers {p {solver GAMG; smoother GaussSeidel; tolerance 1e-7; relTol 0.1;}
        U {solver smoothSolver; smoother symGaussSeidel; tolerance 1e-8; relTol 0.1;}}
        SIMPLE {consistent yes; residualControl {p 1e-3; U 2e-4;}} relaxationFactors {equations {U 0.9;}}""",
    "system/blockMeshDict": """vertices ((-3 -2.5 -2.5) (6 -2.5 -2.5) (6 2.5 -2.5) (-3 2.5 -2.5)
            (-3 -2.5 2.5) (6 -2.5 2.5) (6 2.5 2.5) (-3 2.5 2.5));
        blocks (hex (0 1 2 3 4 5 6 7) (18 10 10) simpleGrading (1 1 1));
        boundary (inlet {type patch; faces ((0 4 7 3));} outlet {type patch; faces ((1 2 6 5));}
            sides {type patch; faces ((0 1 5 4) (3 7 6 2) (0 3 2 1) (4 5 6 7));});""",
    "system/snappyHexMeshDict": """castellatedMesh true; snap true; addLayers false; mergeTolerance 1e-6;
        geometry {body.stl {type triSurfaceMesh; name body;} wake {type searchableBox; min (0 -1 -1); max (3 1 1);}}
        castellatedMeshControls {maxLocalCells 1000000; maxGlobalCells 1000000; minRefinementCells 0;
            nCellsBetweenLevels 2; features (); resolveFeatureAngle 30; allowFreeStandingZoneFaces true;
            refinementSurfaces {body {level (3 3); patchInfo {type wall;}}}
            refinementRegions {wake {mode inside; levels ((1 1));}} locationInMesh (5.01 2.013 2.017);}
        snapControls {nSmoothPatch 2; tolerance 2; nSolveIter 10; nRelaxIter 3;}
        addLayersControls {}
        meshQualityControls {maxNonOrtho 65; maxBoundarySkewness 20; maxInternalSkewness 4; maxConcave 80;
            minVol 1e-13; minTetQuality -1e30; minArea -1; minTwist 0.02; minDeterminant 0.001; minFaceWeight 0.05;
            minVolRatio 0.01; minTriangleTwist -1; nSmoothScale 4; errorReduction 0.75;}""",
}


def write_dictionary(path: Path, body: str, class_name: str = "dictionary") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"FoamFile {{version 2.0; format ascii; class {class_name}; object {path.name};}}\n{body}\n")


def make_triangles(seed: int, division_count: int = 24) -> list[list[Point]]:
    """Returns a tapered superellipsoid with random semi-axes, exponent, yaw and pitch."""
    generator = random.Random(seed)
    semi_axes = [generator.uniform(0.35, 0.9), generator.uniform(0.25, 0.6), generator.uniform(0.25, 0.6)]
    exponent = generator.uniform(1.6, 5)
    taper, yaw, pitch = (generator.uniform(-0.4, 0.4) for _ in range(3))

    def project_point(cube_point: list[float]) -> Point:
        norm = sum(abs(value) ** exponent for value in cube_point) ** (1 / exponent)
        x, y, z = (axis * value / norm for axis, value in zip(semi_axes, cube_point, strict=True))
        y, z = (value * (1 + taper * x / semi_axes[0]) for value in (y, z))
        x, y = x * math.cos(yaw) - y * math.sin(yaw), x * math.sin(yaw) + y * math.cos(yaw)
        return x * math.cos(pitch) - z * math.sin(pitch), y, x * math.sin(pitch) + z * math.cos(pitch)

    triangles = []
    for axis, sign, row, col in itertools.product(range(3), (-1, 1), range(division_count), range(division_count)):
        corners = []
        for row_step, col_step in ((0, 0), (1, 0), (1, 1), (0, 1))[::sign]:
            point = [sign, 2 * (row + row_step) / division_count - 1, 2 * (col + col_step) / division_count - 1]
            corners.append(project_point(point[-axis:] + point[:-axis]))
        triangles += [corners[:3], [corners[0], *corners[2:]]]
    return triangles


def write_stl(path: Path, triangles: list[list[Point]]) -> None:
    lines = ["solid body"]
    for triangle in triangles:
        vertices = (f"vertex {x:.7g} {y:.7g} {z:.7g}" for x, y, z in triangle)
        lines += ["facet normal 0 0 0", "outer loop", *vertices, "endloop", "endfacet"]
    path.write_text("\n".join([*lines, "endsolid body", ""]))


def solve_case(case: Path, seed: int) -> None:
    (case / "constant/triSurface").mkdir(parents=True)
    write_stl(case.with_suffix(".stl"), make_triangles(seed))
    shutil.copy(case.with_suffix(".stl"), case / "constant/triSurface/body.stl")
    for name, body in DICTIONARIES.items():
        write_dictionary(case / name, body)
    for name, class_name, dimensions, value in (
        ("U", "volVectorField", "0 1 -1", "(1 0 0)"),
        ("p", "volScalarField", "0 2 -2", "0"),
    ):
        body = f"dimensions [{dimensions} 0 0 0 0]; internalField uniform {value};"
        write_dictionary(case / "0" / name, f"{body} boundaryField {{{BOUNDARY_CONDITIONS[name]}}}", class_name)
    with (case / "log").open("w") as log:
        for command in COMMANDS:
            subprocess.run(command.split(), cwd=case, stdout=log, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("first", type=int, help="index of the first body, which is also its seed")
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    for seed in range(arguments.first, arguments.first + arguments.count):
        solve_case(arguments.directory / f"body-{seed}", seed)


if __name__ == "__main__":
    main()
