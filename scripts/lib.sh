# shellcheck shell=bash
# Shared by the scripts in this folder and tests/release/run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
  local name missing=()
  for name in "$@"; do
    [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$name" 2>/dev/null)" = installed ] || missing+=("$name")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    echo "error: this script installs with apt-get, which is not here; it wants: ${missing[*]}" >&2
    exit 3
  fi
  echo "installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# For a server that the tests start themselves. Installing its package would start a service.
unpack_package() {
  as_root apt-get update -qq >&2
  mkdir -p "$2"
  (cd "$2" && apt-get download -qq "$1" && dpkg --extract ./*.deb .)
}

install_build_packages() {
  local packages
  mapfile -t packages <"$root/scripts/build-packages.txt"
  install_packages "${packages[@]}"
}

# Arguments go to CMake's configure step. A folder that exists keeps its generator.
build_tebuild() {
  local generator=(-G Ninja)
  install_build_packages
  [ ! -f "$root/build/CMakeCache.txt" ] || generator=()
  cmake -S "$root" -B "$root/build" "${generator[@]}" --log-level=WARNING -DTEBUILD_BATCHES=ON \
    -DTEBUILD_OPTIMIZE="${TEBUILD_OPTIMIZE:--O2}" "$@" >&2
  cmake --build "$root/build" --parallel "$(nproc)" --target "${targets[@]:-tebuild}" >&2
}

install_podman() {
  command -v podman >/dev/null || install_packages podman runc uidmap fuse-overlayfs slirp4netns
}

# All that the tests and linters run. What is not a Debian package goes into the given folder.
install_test_tools() {
  local state=$1
  install_podman
  command -v dockerd >/dev/null || install_packages docker.io
  install_packages binutils clang clang-format clang-tidy curl debian-archive-keyring gdb git git-lfs make mmdebstrap \
    python3-venv shellcheck time wget xz-utils zip "g++-$([ "$(uname -m)" = aarch64 ] && echo x86-64 || echo aarch64)-linux-gnu"
  if ! cmp --quiet "$root/tests/requirements.txt" "$state/venv/requirements.txt"; then
    /usr/bin/python3 -m venv --clear "$state/venv"
    "$state/venv/bin/pip" install --quiet --no-compile --only-binary :all: --requirement "$root/tests/requirements.txt"
    cp "$root/tests/requirements.txt" "$state/venv/"
  fi
  [ -x "$state/actionlint/bin/actionlint" ] || "$root/scripts/conda-install" "$state/actionlint" actionlint
  [ -x "$state/docker-registry/usr/bin/docker-registry" ] || unpack_package docker-registry "$state/docker-registry"
}

# Builds tebuild with its unit tests while the tests' tools download, and puts those on PATH.
prepare_tests() {
  local state=${TEBUILD_TEST_STATE:-/var/tmp/tebuild-tests-$(id -u)} targets=(all) nvcc
  mkdir -p "$state"
  export PATH=$state/venv/bin:$state/actionlint/bin:$state/docker-registry/usr/bin:$PATH
  install_build_packages
  install_packages ccache
  install_test_tools "$state" &
  CCACHE_DIR=$state/tebuild-ccache CCACHE_BASEDIR=$root build_tebuild -DTEBUILD_WERROR=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
  wait $!
  nvcc=$(echo "$state"/venv/lib/python3*/site-packages/nvidia/cu13/bin)
  export PATH=$nvcc:$PATH
}
