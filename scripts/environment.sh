# Sourced by the other scripts: where things are, and how to install them.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${THUNDERC_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/thunderc}
mkdir -p "$cache"

# Installs those of the named Debian packages that are missing.
install_packages() {
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed" ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here; assuming that the equivalents of these are installed: ${missing[*]}" >&2
    return 0
  fi
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}"
  {
    flock 9
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  } 9>"$cache/packages.lock"
}

# Succeeds if thunderc will find ptxas and libdevice. Where the system has none, NVIDIA's packages from PyPI
# go into the cache folder, and CUDA_HOME names them.
find_cuda_toolkit() {
  local packages=$cache/cuda-13.0
  compiles_for_cuda() {
    "$root/build/bin/thunderc" "$root/examples/softmax.trace" --target cuda --gpu-arch sm_80 -o /dev/null 2>/dev/null
  }
  compiles_for_cuda && return
  if [[ ! -d $packages ]]; then
    echo "Installing ptxas and libdevice in $packages"
    "$root/scripts/python" -m pip install -q --no-deps --target "$packages" 'nvidia-cuda-nvcc==13.0.*' \
      'nvidia-nvvm==13.0.*' || return
  fi
  export CUDA_HOME=$packages/nvidia/cu13
  compiles_for_cuda
}

# Runs each of the command lines, even after one has failed, and then names those that did.
run_all() {
  local command failed=()
  for command in "$@"; do
    echo "== $command"
    bash -o pipefail -c "$command" || failed+=("$command")
  done
  ((${#failed[@]} == 0)) || printf 'Failed: %s\n' "${failed[@]}" >&2
  ((${#failed[@]} == 0))
}
