# Python, the public simulators, the peers that tests and benchmarks compare with, and the linters.
channels: [conda-forge]
dependencies:
  - python=3.12
  - numpy=2.5
  - pytorch=2.13.0=cpu_mkl*
  - torchvision=0.28.0=cpu*
  - gxx=14.3 # torch.compile builds C++
  - sysroot_linux-64=2.28
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - libgl # with the next two, for the OpenCV that gym-pusht imports
  - libglib
  - libxcb
  - pip
  - pip:
      - dm-tree==0.1.10
      - gym-pusht==0.1.8
      - gymnasium==1.4.0
      - h5py==3.16.0
      - hypothesis==6.179.0
      - imagecodecs==2026.11.11
      - lerobot[dataset]==0.7.1
      - metaworld==3.1.2
      - msgpack==1.2.4
      - mujoco==3.3.0
      - mypy==2.5.0
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - onnxscript==0.7.2
      - pymunk==6.11.1
      - pytest==9.2.0
      - ruff==0.17.8
      - safetensors==0.8.0
      - scipy==1.18.1
      - sentence-transformers==6.3.0
      - timm==1.0.32
      - vla-eval==0.8.0
      - websockets==17.4
      - xxhash==4.1.0
      - zarr==3.5.0
# ./run adds these without their requirements. openpi-client asks for NumPy 1, and works with 2.
pip-no-deps: [openpi-client==0.1.2]
