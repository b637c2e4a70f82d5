# mamba-ssm, from its sdist on PyPI. For a checkout, add --source path/to/checkout.
project:
  name: mamba_ssm
  repository: state-spaces/mamba
  source: pypi:mamba-ssm==2.3.2.post1

matrix:
  python: [3.12]
  torch: [2.11.0]
  cuda: [13.0]
  arch: [x86_64, aarch64]
  sm: "90;100"

wheels:
  torch:
    package: mamba_ssm
    asset: "{package}-{version}+cu{cuda_major}torch{torch_minor}cxx11abi{CXX11_ABI}-{python_tag}-{python_tag}-linux_{arch}.whl"
    force_gencode: true # its setup.py lists nine GPUs, and ignores TORCH_CUDA_ARCH_LIST
    env:
      MAMBA_FORCE_BUILD: "TRUE"
    downloader: {unset: [MAMBA_FORCE_BUILD]}
    test:
      imports: [mamba_ssm, selective_scan_cuda]
