# NVIDIA Transformer Engine. From a checkout, with its submodules:
#   tebuild wheel transformer-engine.yaml --source path/to/TransformerEngine
# The extension alone, from its sdist, against the core and metapackage that NVIDIA published:
#   tebuild wheel transformer-engine.yaml --source pypi:transformer_engine_torch==2.20.2 \
#       --wheel torch --prebuilt core --prebuilt meta --only cuda=13
# The JAX extension likewise:
#   tebuild wheel transformer-engine.yaml --source pypi:transformer_engine_jax==2.20.2 \
#       --profile jax --prebuilt core --prebuilt meta
project:
  name: transformer_engine
  repository: NVIDIA/TransformerEngine
  source: . # for a copy of this file at the top of the checkout
  tag: v{version}

pypi: {file_limit: 1GiB} # the cores are larger than PyPI's default allows

workflow: {free_disk: true, swap: 10GiB}

tuples:
  - {python: 3.12, torch: 2.8.0, cuda: 12.9.1, arch: [x86_64, aarch64], cxx11_abi: true, cudnn: 9, sm: "70;80;89;90;100;120"}
  - {python: 3.12, torch: 2.11.0, cuda: 13.0, arch: [x86_64, aarch64], cxx11_abi: true, cudnn: 9, sm: "75;80;89;90;100;120"}
  - python: 3.12
    arch: x86_64
    cxx11_abi: true
    image: # what the release's {months:5} stood for when it was recorded
      - nvcr.io/nvidia/pytorch:26.08-py3
      - nvcr.io/nvidia/pytorch:26.09-py3
      - nvcr.io/nvidia/pytorch:26.10-py3
      - nvcr.io/nvidia/pytorch:26.11-py3
      - nvcr.io/nvidia/pytorch:26.12-py3

require: # the GB200
  - {python: 3.12, torch: 2.11, cuda: 13, arch: aarch64, cxx11_abi: true, sm: 100}

profiles:
  jax:
    tuples:
      - {python: 3.12, jax: 0.12.1, cuda: 13.0, arch: [x86_64, aarch64], cudnn: 9, sm: "75;80;89;90;100;120"}
    wheels: [jax]

wheels:
  core:
    package: transformer_engine_cu{cuda_major}
    publish_to: [pypi]
    cuda_components: [cublas, "cudnn=={cudnn}.*", curand, nccl, nvml, nvrtc, nvtx, profiler]
    build_requires: [nvidia-cudnn-frontend, pip, "pybind11[global]"]
    needs: [meta]
    slices: 32 # about a hundred files, some of which take ten minutes for each GPU target
    env:
      NVTE_CUDA_ARCHS: "{sm}"
      NVTE_FRAMEWORK: none
      NVTE_BUILD_THREADS_PER_JOB: "{nvcc_threads}"
      NVTE_CMAKE_BUILD_DIR: /tmp/cmake # the same in every slice, for the compiler cache
    checkout_env: &release
      NVTE_NO_LOCAL_VERSION: 1
      NVTE_RELEASE_BUILD: 1
      NVTE_SKIP_SUBMODULE_CHECKS_DURING_BUILD: 1

  torch:
    when: {image: none, torch: "*"}
    directory: transformer_engine/pytorch
    package: transformer_engine_torch
    asset: "{package}-{version}+cu{cuda_major}torch{torch_full}cxx11abi{CXX11_ABI}-{python_tag}-{python_tag}-linux_{arch}.whl"
    needs: [core, meta]
    cuda_components: [cudnn, nccl, nvrtc, nvtx]
    build_requires: [nvidia-cudnn-frontend, pip]
    precompile: [torch/extension.h, ATen/cuda/CUDAContext.h]
    env:
      NVTE_CUDA_ARCHS: "{sm}" # decides NVTE_WITH_NCCL_EP, which must agree with the core
      NVTE_NO_LOCAL_VERSION: 1
      NVTE_PYTORCH_FORCE_BUILD: "TRUE"
    checkout_env: *release
    test:
      # Plain `import transformer_engine` swallows the extension's ImportError.
      # torch comes first, since the core finds pip's NCCL only once torch has loaded it.
      imports: [torch, transformer_engine.pytorch]

  jax:
    when: {jax: "*"}
    framework: jax
    directory: transformer_engine/jax
    package: transformer_engine_jax
    asset: "{package}-{version}+cu{cuda_major}jax{jax_full}-{python_tag}-{python_tag}-linux_{arch}.whl"
    needs: [core, meta]
    cuda_components: [cudnn, nccl, nvtx]
    build_requires: [nvidia-cudnn-frontend, pip, pybind11]
    cuda_runtime: pip # JAX loads no CUDA library when it is imported
    env: {NVTE_CUDA_ARCHS: "{sm}", NVTE_NO_LOCAL_VERSION: 1}
    checkout_env: *release
    test:
      imports: [transformer_engine.jax]
      env: {LD_LIBRARY_PATH: /opt/tebuild/site/nvidia/nccl/lib} # the core does not look for pip's NCCL

  # An image decides its own CUDA, so no core is built for it, and without a core it cannot be imported.
  ngc: # tebuild: waive no-smoke-test
    when: {image: "*"}
    directory: transformer_engine/pytorch
    package: transformer_engine_torch
    asset: "{package}-{version}+cu{cuda_major}torch{ngc}cxx11abi{CXX11_ABI}-{python_tag}-{python_tag}-linux_{arch}.whl"
    needs: []
    build_requires: [nvidia-cudnn-frontend, pip]
    env: {NVTE_CUDA_ARCHS: "75;80;89;90;100;120", NVTE_NO_LOCAL_VERSION: 1, NVTE_PYTORCH_FORCE_BUILD: "TRUE"}
    checkout_env: *release

companions:
  meta:
    kind: wheel
    package: transformer_engine
    publish_to: [pypi]
    build_requires: [pip, pybind11]
    env:
      NVTE_BUILD_METAPACKAGE: 1
      NVTE_FRAMEWORK: none
      NVTE_CUDA_ARCHS: "90" # unused, but without it setup.py looks for nvcc
    checkout_env: *release

  torch-sdist:
    kind: sdist
    directory: transformer_engine/pytorch
    package: transformer_engine_torch
    publish_to: [pypi]
    build_requires: [pip, pybind11, torch] # its setup.py imports its framework
    env: {NVTE_CUDA_ARCHS: "90"}
    checkout_env: *release

  jax-sdist:
    kind: sdist
    directory: transformer_engine/jax
    package: transformer_engine_jax
    publish_to: [pypi]
    build_requires: [pip, pybind11, jax]
    env: {NVTE_CUDA_ARCHS: "90"}
    checkout_env: *release
