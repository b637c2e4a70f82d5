# The aarch64 matrix of pytorch/test-infra for torchvision and its siblings, as it was in October 2025.
matrix:
  python: 3.10
  torch: 2.9.0
  cuda: [cpu, 12.6, 12.8, 13.0, 12.9]
  arch: aarch64
  channel: nightly

derive:
  device:
    - {when: {cuda: cpu}, value: "cpu-{arch}"}
    - "cuda-{arch}"
  device_version:
    - {when: {cuda: cpu}, value: ""}
    - "{cuda}-{arch}"

runners:
  - {when: {cuda: cpu}, value: linux.arm64.2xlarge}
  - linux.arm64.m7g.4xlarge

row:
  python_version: "{python}"
  gpu_arch_type: "{device}"
  gpu_arch_version: "{device_version}"
  desired_cuda: "{cuda_tag}"
  container_image:
    - {when: {cuda: cpu}, value: "pytorch/manylinux2_28_{arch}-builder:{device}"}
    - "pytorch/manylinux{arch}-builder:cuda{cuda}"
  package_type: wheel
  build_name: "wheel-py{python|underscores}-{device}{device_version|underscores}"
  validation_runner: "{runner}"
  installation: >-
    pip3 install --pre torch torchvision torchaudio
    --index-url https://download.pytorch.org/whl/{channel}/{cuda_tag}
  channel: "{channel}"
  upload_to_base_bucket: "no"
  stable_version: "{torch}"
