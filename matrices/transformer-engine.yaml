# NVIDIA Transformer Engine. From a checkout, with its submodules; rehearse first, since a core takes hours:
#   tebuild wheel transformer-engine.yaml --source path/to/TransformerEngine --rehearse
# The extension alone, from its sdist, against the core and metapackage that NVIDIA published:
#   tebuild wheel transformer-engine.yaml --source pypi:transformer_engine_torch==2.20.2 \
#       --wheel torch --prebuilt core --prebuilt meta --only cuda=13
# The JAX extension likewise:
#   tebuild wheel transformer-engine.yaml --source pypi:transformer_engine_jax==2.20.2 \
#       --profile jax --prebuilt core --prebuilt meta
# One more extension for a release that is out. The workflow takes the core and the rest from PyPI:
#   gh workflow run wheels.yml -f tag=v2.20.2 -f python=3.13 -f torch=2.11.0 -f cuda=13.0 -f arch=aarch64
project:
  name: transformer_engine
  repository: NVIDIA/TransformerEngine
  source: . # for a copy of this file at the top of the checkout
  # The sdist's installer looks for its wheel under v2.16.0, while NVIDIA tags an x.y.0 release as v2.16.
  # Assets under that tag are never found, so publish under the full version, as a second tag if need be.
  tag: v{version}
  exclude: ["**/googletest"] # only its C++ tests use these submodules

pypi: {file_limit: 1GiB} # the cores are larger than PyPI's default allows

workflow: {free_disk: true, swap: 10GiB}

tuples:
  - {python: 3.12, torch: 2.8.0, cuda: 12.9.1, arch: [x86_64, aarch64], cxx11_abi: true, cudnn: 9}
  - {python: 3.12, torch: 2.11.0, cuda: 13.0, arch: [x86_64, aarch64], cxx11_abi: true, cudnn: 9}
  - {python: 3.12, arch: x86_64, cxx11_abi: true, image: "nvcr.io/nvidia/pytorch:{months:5}-py3"}

derive:
  sm: # by CUDA, so that a dispatch for another tuple asks for the GPUs that the published core has
    - {when: {cuda: ">=13"}, value: "75;80;89;90;100;120"}
    - {when: {cuda: ">=12.8"}, value: "70;80;89;90;100;120"}

require: # the GB200
  - {python: 3.12, torch: 2.11, cuda: 13, arch: aarch64, cxx11_abi: true, sm: 100}

profiles:
  jax:
    tuples:
      - {python: 3.12, jax: 0.12.1, cuda: 13.0, arch: [x86_64, aarch64], cudnn: 9}
    wheels: [jax]

wheels:
  core:
    package: transformer_engine_cu{cuda_major}
    publish_to: [pypi]
    # NCCL EP, which is on from SM90, needs NCCL 2.30.4 to compile. torch 2.11 brings 2.28.9, and 2.8 brings 2.27.3.
    # It also refuses a cuDNN older than 9.12, and torch 2.8 brings 9.10.
    cuda_components: [cublas, "cudnn=={cudnn}.*,>=9.12", curand, nccl==2.30.4, nvml, nvrtc, nvtx, profiler]
    waive: # it calls these only after checking NCCL's version
      - rule: undefined-symbol
        match: [ncclCommQueryProperties, ncclGetPeerDevicePointer, ncclWinGetUserPtr]
    build_requires: [nvidia-cudnn-frontend, pip, "pybind11[global]"]
    needs: [meta]
    slices: auto # about a hundred files, some of which take ten minutes for each GPU target
    env:
      NVTE_CUDA_ARCHS: "{sm}"
      NVTE_FRAMEWORK: none
      NVTE_BUILD_THREADS_PER_JOB: "{nvcc_threads}"
      NVTE_CMAKE_BUILD_DIR: /tmp/cmake # the same in every slice, for the compiler cache
    checkout_env: &release
      NVTE_NO_LOCAL_VERSION: 1
      NVTE_RELEASE_BUILD: 1
      NVTE_SKIP_SUBMODULE_CHECKS_DURING_BUILD: 1
    overrides:
      - when: {cuda: 12} # torch 2.8's NCCL lacks the rest of NCCL EP's functions too
        waive:
          - rule: undefined-symbol
            match: [ncclDevCommCreate, ncclDevCommDestroy, ncclTeamLsa, ncclTeamRail, ncclTeamRankToWorld]

  torch:
    when: {image: none, torch: "*"}
    directory: transformer_engine/pytorch
    package: transformer_engine_torch
    asset: "{package}-{version}+cu{cuda_major}torch{torch_full}cxx11abi{CXX11_ABI}-{python_tag}-{python_tag}-linux_{arch}.whl"
    needs: [core, meta]
    cuda_components: ["cudnn>=9.12", nccl, nvrtc, nvtx]
    build_requires: [nvidia-cudnn-frontend, pip]
    precompile: [torch/extension.h, ATen/cuda/CUDAContext.h]
    env:
      NVTE_CUDA_ARCHS: "{sm}" # decides NVTE_WITH_NCCL_EP, which must agree with the core
      NVTE_NO_LOCAL_VERSION: 1
      NVTE_PYTORCH_FORCE_BUILD: "TRUE"
    checkout_env: *release
    downloader: &downloader {unset: [NVTE_PYTORCH_FORCE_BUILD]}
    test:
      # Plain `import transformer_engine` swallows the extension's ImportError.
      # torch comes first, since the core finds pip's NCCL only once torch has loaded it.
      imports: [torch, transformer_engine.pytorch]
    overrides:
      - when: {cuda: 12} # its users, too, need a newer cuDNN than torch's, and a CUDA_HOME
        test:
          requires: ["nvidia-cudnn-cu12>=9.12"]
          env:
            LD_LIBRARY_PATH: /opt/tebuild/site/nvidia/cudnn/lib
            LD_PRELOAD: /opt/tebuild/site/nvidia/cudnn/lib/libcudnn.so.9
            CUDA_HOME: /opt/tebuild/site/nvidia # else it looks for cudart where only CUDA 13 puts it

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
    downloader: *downloader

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
    # Its setup.py imports its framework, and takes the version of CUDA from the runtime's package.
    build_requires: [pip, pybind11, torch, nvidia-cuda-runtime-cu12]
    env: {NVTE_CUDA_ARCHS: "90"}
    checkout_env: *release

  jax-sdist:
    kind: sdist
    directory: transformer_engine/jax
    package: transformer_engine_jax
    publish_to: [pypi]
    build_requires: [pip, pybind11, jax, jax-cuda13-plugin, nvidia-cuda-runtime, nvidia-cudnn-frontend]
    env: {NVTE_CUDA_ARCHS: "90"}
    checkout_env: *release
