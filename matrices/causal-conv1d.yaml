# causal-conv1d, from its sdist on PyPI. For a checkout, add --source path/to/checkout.
project:
  name: causal_conv1d
  repository: Dao-AILab/causal-conv1d
  source: pypi:causal-conv1d==1.7.0

matrix:
  python: [3.12]
  torch: [2.11.0]
  cuda: [13.0]
  arch: [x86_64, aarch64]
  sm: "90;100"

wheels:
  torch:
    package: causal_conv1d
    asset: "{package}-{version}+cu{cuda_major}torch{torch_minor}cxx11abi{CXX11_ABI}-{python_tag}-{python_tag}-linux_{arch}.whl"
    force_gencode: true # its setup.py lists nine GPUs, and ignores TORCH_CUDA_ARCH_LIST
    env:
      CAUSAL_CONV1D_FORCE_BUILD: "TRUE"
    downloader: {unset: [CAUSAL_CONV1D_FORCE_BUILD]}
    test:
      imports: [causal_conv1d, causal_conv1d_cuda]
