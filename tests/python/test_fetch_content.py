"""A separate CMake project that builds the library from this repository: a clone, or the working tree if dirty."""

import unittest

from support import SOURCE_DIRECTORY, CommandTest


@unittest.skipIf(not (SOURCE_DIRECTORY / ".git").exists(), "it builds a copy from git")
class FetchContent(CommandTest):
    timeout = 850

    def test_examples_build_without_vtk(self):
        options = f"-DGNNENGINE_URL=file://{SOURCE_DIRECTORY} -DGNNENGINE_CUDA=OFF -DCMAKE_DISABLE_FIND_PACKAGE_VTK=ON"
        # Other tests run the optimised code, which takes much longer to compile.
        options += " -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O0"
        if self.assert_command_succeeds(f"git -C {SOURCE_DIRECTORY} --no-optional-locks status --porcelain").stdout:
            options += f" -DFETCHCONTENT_SOURCE_DIR_GNNENGINE={SOURCE_DIRECTORY}"
        self.assert_command_succeeds(
            f"cmake -S {SOURCE_DIRECTORY}/docs/examples/embedding -B b -G Ninja {options}; cmake --build b --parallel 2"
        )
        # Unoptimised, a rollout is too slow. Rejecting a data set shows that the library and its HDF5 load and run.
        for name in ("c", "fortran"):
            result = self.run_command(f"b/spray-{name} {SOURCE_DIRECTORY}/tests/data/data-set-v1.h5")
            self.assertNotEqual(result.returncode, 0)
            self.assertRegex(result.stdout + result.stderr, "data-set-v1.h5.*gnnengine model")
