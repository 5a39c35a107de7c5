# All that the build needs, without root. For a GPU, add the site's CUDA Toolkit or the packages cuda-toolkit and nccl.
name: gnnengine
channels: [conda-forge]
dependencies:
  - benchmark
  - c-compiler
  - cereal
  - cli11
  - cmake>=3.25
  - cxx-compiler
  - eigen
  - fmt
  - hdf5
  - libhwy
  - muparser
  - nanoflann
  - ninja
  - nlohmann_json
  - nlopt
  - openmpi
  - patchelf>=0.19
  - pkg-config
  - tbb-devel
  - tomlplusplus
  - vtk-base
  - xxhash
  # VTK's CMake package looks for these.
  - expat
  - liblzma-devel
  - vtk-io-ffmpeg
  - zlib
