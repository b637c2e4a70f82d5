# flash-attn, from its sdist on PyPI. For a checkout, add --source path/to/checkout.
project:
  name: flash_attn
  repository: Dao-AILab/flash-attention
  source: pypi:flash-attn==2.8.3.post2

matrix:
  python: [3.12]
  torch: [2.11.0]
  cuda: [13.0]
  arch: [x86_64, aarch64]
  sm: "80;90;100"

wheels:
  torch:
    package: flash_attn
    asset: "{package}-{version}+cu{cuda_major}torch{torch_minor}cxx11abi{CXX11_ABI}-{python_tag}-{python_tag}-linux_{arch}.whl"
    build_requires: [psutil]
    env:
      FLASH_ATTENTION_FORCE_BUILD: "TRUE"
      FLASH_ATTN_CUDA_ARCHS: "{sm}"
    downloader: {unset: [FLASH_ATTENTION_FORCE_BUILD]}
    test:
      imports: [flash_attn, flash_attn_2_cuda]
