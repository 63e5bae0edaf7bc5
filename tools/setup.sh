# shellcheck shell=bash
# What the scripts share: installing missing packages, and building. Their output goes to standard error, so
# that a script's standard output holds only its results.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/fusefit

apt_get() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >&2
}

# Installs those of the named Debian or Ubuntu packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get, so these packages are assumed to be there: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '<${db:Status-Status}>' "$package" 2>/dev/null) == *'<installed>'* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  apt_get update
  apt_get install -y --no-install-recommends "${missing[@]}"
}

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

# need_conda NAME FILE [--no-deps] PACKAGE...: unless $prefix/NAME/FILE exists, installs conda-forge's packages there.
need_conda() {
  local folder=$prefix/$1 file=$2 client
  shift 2
  [[ ! -e $folder/$file ]] || return 0
  if ! client=$(conda_client); then
    echo "Cannot install $*: that needs micromamba, mamba or conda" >&2
    return 1
  fi
  echo "Installing $* in $folder" >&2
  rm -rf "$folder"
  "$client" create -y -q -p "$folder" --override-channels -c conda-forge "$@" >&2
}

need_highway() { need_conda highway include/hwy/highway.h --no-deps 'libhwy>=1.2'; }

# $prefix/python/bin/python: builds the Python module and runs its tests. conda-forge has a PyTorch without CUDA,
# which is a tenth of the size.
need_python() {
  local packages=(nanobind==2.12.0 scikit-build-core pytest numpy scipy pandas scikit-learn)
  if conda_client >/dev/null; then
    need_conda python bin/mpiexec python=3.12 pip "${packages[@]}" 'pytorch=*=cpu_generic*' 'libblas=*=*openblas' \
      mpi4py mpich
  elif [[ ! -x $prefix/python/bin/torchrun ]]; then
    need_packages python3-dev python3-venv
    python3 -m venv "$prefix/python"
    "$prefix/python/bin/pip" install -q "${packages[@]}" torch >&2
  fi
}

# tools/gpu-stage takes these along to a host that has none.
libraries=(libeigen3-dev librandom123-dev libcli11-dev libfmt-dev nlohmann-json3-dev libcsv-dev libfast-float-dev
  libutf8proc-dev zlib1g-dev libbenchmark-dev)

need_build_packages() {
  need_packages g++ cmake ninja-build "${libraries[@]}" libboost-dev libgfortran5
  # Debian 12's Highway is too old, and its OpenBLAS takes recent processors for ancient ones.
  if conda_client >/dev/null; then
    need_highway
    need_conda openblas lib/libopenblas.a --no-deps 'libopenblas=0.3.34=*openmp*' 'openblas=0.3.34=*openmp*'
  else
    # CMake downloads a pinned Highway if the system's is too old.
    need_packages libopenblas-openmp-dev libhwy-dev git ca-certificates
  fi
}

# configure [CMAKE ARGUMENTS]
configure() {
  local generator=(-G Ninja)
  [[ ! -f $root/build/CMakeCache.txt ]] || generator=()
  cmake -S "$root" -B "$root/build" "${generator[@]}" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DFUSEFIT_BENCHMARKS=ON "$@" >&2
}

# compile [cmake --build ARGUMENTS]
compile() { cmake --build "$root/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@" >&2; }

# build_with_tests [CMAKE ARGUMENTS]: every part. Some tests build the library again, as its users do, and through
# the launcher they compile nothing twice.
build_with_tests() {
  need_packages libgtest-dev libgmock-dev libboost-context-dev gfortran python3 git ccache pkg-config \
    libopenmpi-dev openmpi-bin
  need_python
  if [[ " $* " == *' -DFUSEFIT_PROOFS=ON '* ]]; then
    need_conda cutlass include/cute/tensor.hpp --no-deps cutlass
    need_conda cuda-tools bin/nvdisasm --no-deps cuda-cuobjdump cuda-nvdisasm
  fi
  "$root/tools/build" -DFUSEFIT_{TESTS,MPI,PYTHON}=ON -DPython_EXECUTABLE="$prefix/python/bin/python" \
    -DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER="$root/tools/cmake/cached-compiler" "$@"
}
