# rowkit: a small CUDA library and its PyTorch extension, in the shape of a large one.
project:
  name: rowkit
  repository: tebuild/tebuild

matrix:
  python: [3.12]
  torch: [2.11.0]
  cuda: [13.0]
  arch: [x86_64, aarch64]
  sm: ["100;100a"]

tuples:
  - {python: 3.12, torch: 2.8.0, cuda: 12.8, arch: x86_64, sm: "100;100a"}

require: # the GB200
  - {python: 3.12, torch: 2.11, cuda: 13, arch: aarch64, sm: 100}

wheels:
  core:
    directory: core
    package: rowkit_cu{cuda_major}
    cuda_components: [cublas, cudnn, nccl] # in the versions that the oldest torch brings
    cuda_runtime: pip # requires NVIDIA's packages, and points the RPATH at them
    strip: true
    compress: size
    max_size: 100MiB
    test:
      imports: [rowkit]

  torch:
    directory: torch
    package: rowkit_torch
    asset: "{package}-{version}+cu{cuda_major}torch{torch_full}cxx11abi{CXX11_ABI}-{python_tag}-{abi_tag}-{platform_tag}.whl"
    platform: manylinux
    manylinux: 2_28 # as torch itself
    cuda_runtime: pip
    pin_torch: true
    strip: true
    test:
      imports: [rowkit_torch, rowkit_torch.selftest]
      gpu_command: [python, -m, rowkit_torch.selftest]
