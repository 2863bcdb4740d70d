# What building and running the CUDA back end needs, other than a GPU and its driver.
channels: [conda-forge]
dependencies:
  - cuda-version=13.0
  - cuda-nvcc-impl=13.0
  - cuda-cudart-static=13.0
  - libcublas-dev=13.1
  - cudnn=9.20
  - nccl=2.29
