# What building and running the C library and the `tops` command needs.
channels: [conda-forge]
dependencies:
  - gcc=14.3
  - gxx=14.3
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - pkg-config=0.29
  - onednn=3.13.4=omp_*
  - openblas=0.3.34=openmp_*
  - jansson=2.15
  - xxhash=0.8.3
  - libutf8proc=2.11
  - hdf5=2.1=nompi_*
  - blosc=1.21
  - zstd=1.5
  - zlib=1.3
  - libzip=1.12
  - libcurl=8.23
  - ffmpeg=9.0=lgpl*
  - libparquet=25.0
  - libwebsockets=4.3
  - msgpack-c=6.1
  - libmujoco=3.12
  - mesa-llvmpipe=26.2 # with the next, OpenGL on a CPU with no display
  - libegl-devel=1.7
  - mpich=5.0
  - cmocka=2.0
