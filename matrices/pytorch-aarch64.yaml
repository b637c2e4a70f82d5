# The 35 jobs of PyTorch's own aarch64 wheel workflow, as they were in October 2025.
matrix:
  python: [3.10, 3.11, 3.12, 3.13, 3.13t, 3.14, 3.14t]
  cuda: [cpu, 12.6, 12.8, 12.9, 13.0]
  arch: aarch64

require:
  - {cuda: [12.9, 13.0], arch: aarch64}

runners:
  aarch64: linux.arm64.r7g.12xlarge.memory

row:
  build_name:
    - {when: {cuda: cpu}, value: "manywheel-py{python|underscores}-{device}"}
    - "manywheel-py{python|underscores}-{device}-{cuda|underscores}"
  DESIRED_PYTHON: "{python}"
  DESIRED_CUDA: "{cuda_tag}"
  GPU_ARCH_TYPE: "{device}"
  GPU_ARCH_VERSION: {when: {cuda: "!=cpu"}, value: "{cuda}-{arch}"}
  DOCKER_IMAGE:
    - {when: {cuda: cpu}, value: "manylinux2_28_{arch}-builder"}
    - "manylinux{arch}-builder"
  DOCKER_IMAGE_TAG_PREFIX:
    - {when: {cuda: cpu}, value: "{device}"}
    - "cuda{cuda}"
  PACKAGE_TYPE: manywheel
  runs_on: "{runner}"
  PYTORCH_EXTRA_INSTALL_REQUIREMENTS: "{pins}"

derive:
  device:
    - {when: {cuda: cpu}, value: "cpu-{arch}"}
    - "cuda-{arch}"
  linux: platform_system == 'Linux'
  pins:
    - when: {cuda: 12.6}
      join: " | "
      value:
        - nvidia-cuda-nvrtc-cu12==12.6.77; {linux}
        - nvidia-cuda-runtime-cu12==12.6.77; {linux}
        - nvidia-cuda-cupti-cu12==12.6.80; {linux}
        - nvidia-cudnn-cu12==9.10.2.21; {linux}
        - nvidia-cublas-cu12==12.6.4.1; {linux}
        - nvidia-cufft-cu12==11.3.0.4; {linux}
        - nvidia-curand-cu12==10.3.7.77; {linux}
        - nvidia-cusolver-cu12==11.7.1.2; {linux}
        - nvidia-cusparse-cu12==12.5.4.2; {linux}
        - nvidia-cusparselt-cu12==0.7.1; {linux}
        - nvidia-nccl-cu12==2.27.5; {linux}
        - nvidia-nvshmem-cu12==3.3.24; {linux}
        - nvidia-nvtx-cu12==12.6.77; {linux}
        - nvidia-nvjitlink-cu12==12.6.85; {linux}
        - nvidia-cufile-cu12==1.11.1.6; {linux}
    - when: {cuda: 12.8}
      join: " | "
      value:
        - nvidia-cuda-nvrtc-cu12==12.8.93; {linux}
        - nvidia-cuda-runtime-cu12==12.8.90; {linux}
        - nvidia-cuda-cupti-cu12==12.8.90; {linux}
        - nvidia-cudnn-cu12==9.10.2.21; {linux}
        - nvidia-cublas-cu12==12.8.4.1; {linux}
        - nvidia-cufft-cu12==11.3.3.83; {linux}
        - nvidia-curand-cu12==10.3.9.90; {linux}
        - nvidia-cusolver-cu12==11.7.3.90; {linux}
        - nvidia-cusparse-cu12==12.5.8.93; {linux}
        - nvidia-cusparselt-cu12==0.7.1; {linux}
        - nvidia-nccl-cu12==2.27.5; {linux}
        - nvidia-nvshmem-cu12==3.3.24; {linux}
        - nvidia-nvtx-cu12==12.8.90; {linux}
        - nvidia-nvjitlink-cu12==12.8.93; {linux}
        - nvidia-cufile-cu12==1.13.1.3; {linux}
    - when: {cuda: 12.9}
      join: " | "
      value:
        - nvidia-cuda-nvrtc-cu12==12.9.86; {linux}
        - nvidia-cuda-runtime-cu12==12.9.79; {linux}
        - nvidia-cuda-cupti-cu12==12.9.79; {linux}
        - nvidia-cudnn-cu12==9.10.2.21; {linux}
        - nvidia-cublas-cu12==12.9.1.4; {linux}
        - nvidia-cufft-cu12==11.4.1.4; {linux}
        - nvidia-curand-cu12==10.3.10.19; {linux}
        - nvidia-cusolver-cu12==11.7.5.82; {linux}
        - nvidia-cusparse-cu12==12.5.10.65; {linux}
        - nvidia-cusparselt-cu12==0.7.1; {linux}
        - nvidia-nccl-cu12==2.27.5; {linux}
        - nvidia-nvshmem-cu12==3.3.20; {linux}
        - nvidia-nvtx-cu12==12.9.79; {linux}
        - nvidia-nvjitlink-cu12==12.9.86; {linux}
        - nvidia-cufile-cu12==1.14.1.1; {linux}
    - when: {cuda: 13.0}
      join: " | "
      value:
        - nvidia-cuda-nvrtc==13.0.48; {linux}
        - nvidia-cuda-runtime==13.0.48; {linux}
        - nvidia-cuda-cupti==13.0.48; {linux}
        - nvidia-cudnn-cu13==9.13.0.50; {linux}
        - nvidia-cublas==13.0.0.19; {linux}
        - nvidia-cufft==12.0.0.15; {linux}
        - nvidia-curand==10.4.0.35; {linux}
        - nvidia-cusolver==12.0.3.29; {linux}
        - nvidia-cusparse==12.6.2.49; {linux}
        - nvidia-cusparselt-cu13==0.8.0; {linux}
        - nvidia-nccl-cu13==2.27.7; {linux}
        - nvidia-nvshmem-cu13==3.3.24; {linux}
        - nvidia-nvtx==13.0.39; {linux}
        - nvidia-nvjitlink==13.0.39; {linux}
        - nvidia-cufile==1.15.0.42; {linux}
