# shellcheck shell=bash
# Shared by ./hone and ./dev: installs the conda environments into the user's cache folder, and builds.
# Everything that it prints goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cache=${HONE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hone}
[[ $cache == /* ]] || cache=$PWD/$cache

say() { printf 'hone: %s\n' "$*" >&2; }
fail() {
  say "$@"
  exit 1
}

# Prints the path of micromamba, mamba or conda, and gets micromamba if there is none.
find_conda() {
  command -v micromamba || command -v mamba || command -v conda || {
    local binary=$cache/bin/micromamba platform
    if [[ ! -x $binary ]]; then
      platform=linux-$(uname -m | sed s/x86_64/64/)
      local url=https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform
      say "getting micromamba"
      mkdir -p "$cache/bin"
      if ! { curl -fsSL -o "$binary.part" "$url" || wget -qO "$binary.part" "$url"; } >&2; then
        fail "cannot download $url. Install micromamba, mamba or conda, and run this again."
      fi
      chmod +x "$binary.part" && mv "$binary.part" "$binary"
    fi
    echo "$binary"
  }
}

# environment NAME FILE: prints the prefix of FILE's environment, after installing it if need be.
# The prefix is named for the file's contents, so clones share it and an edit gets a new one.
environment() {
  local prefix conda
  prefix=$cache/envs/$1-$(grep -v '^#' "$root/$2" | sha256sum | cut -c1-10)
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$cache/envs"
    (
      flock 9
      [[ ! -e $prefix/.complete ]] || exit 0
      conda=$(find_conda) || exit 1
      say "installing $2 into $prefix (once; this takes a few minutes)"
      rm -rf "$prefix"
      if [[ $conda == *micromamba ]]; then
        MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$cache/mamba} \
          "$conda" create --yes --override-channels --channel conda-forge --prefix "$prefix" --file "$root/$2"
      else
        CONDA_ALWAYS_YES=true "$conda" env create --prefix "$prefix" --file "$root/$2"
      fi >"$prefix.log" 2>&1 </dev/null || {
        tail -n 30 "$prefix.log" >&2
        fail "could not install $2. The whole log is $prefix.log."
      }
      touch "$prefix/.complete"
    ) 9>"$prefix.lock" || return 1
  fi
  echo "$prefix"
}

# Prints HONE_BUILD; or else cuda where there is an NVIDIA driver that CUDA 13 runs on, and otherwise cpu.
chosen_build() {
  local driver
  if [[ -n ${HONE_BUILD:-} ]]; then
    [[ $HONE_BUILD == cpu || $HONE_BUILD == cuda ]] || fail "HONE_BUILD is '$HONE_BUILD', and takes cpu or cuda."
    echo "$HONE_BUILD"
    return
  fi
  driver=$({ cat /sys/module/nvidia/version || nvidia-smi --query-gpu=driver_version --format=csv,noheader; } 2>/dev/null) || true
  if [[ ! $driver =~ ^([0-9]+)\. ]]; then
    echo cpu
  elif ((BASH_REMATCH[1] < 580)); then
    say "the NVIDIA driver is version ${BASH_REMATCH[1]}, and the CUDA build needs 580. Using the CPU; HONE_BUILD=cpu hides this."
    echo cpu
  else
    echo cuda
  fi
}

# use_build cpu|cuda: sets the product's preset and its build folder.
use_build() {
  product=release built=build
  [[ $1 == cpu ]] || product=cuda built=build/cuda
}
use_build cpu

# Puts the compilers on PATH. Call it in a subshell where the user's own PATH matters afterwards.
enter_toolchain() {
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "Hone builds on Linux for x86-64; this is $(uname -sm)."
  if [[ $product == cuda ]]; then # also on a login node, which has no driver
    CONDA_PREFIX=$(CONDA_OVERRIDE_CUDA=13.0 environment cuda environment-cuda.yml) || exit 1
  else
    CONDA_PREFIX=$(environment cpu environment.yml) || exit 1
  fi
  export CONDA_PREFIX PATH=$CONDA_PREFIX/bin:$PATH
  export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/cargo}
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS # another environment's
}

# build PRESET [CMAKE ARGUMENT...]: silent when nothing has changed.
build() (
  local preset=$1 stamp
  shift
  cd "$root" && mkdir -p $built && exec 9>build/.lock && flock 9
  # CMake remembers paths into the environment and the checkout, so it starts over when either moves.
  if [[ $(cat $built/.made-with 2>/dev/null) != "$CONDA_PREFIX $root" ]]; then
    (cd $built && rm -rf CMakeCache.txt CMakeFiles libtorch-only address thread fuzz examples .configured-*)
    echo "$CONDA_PREFIX $root" >$built/.made-with
  fi
  stamp=$built/.configured-$preset
  if [[ $(cat "$stamp" 2>/dev/null) != "$preset $*" || CMakePresets.json -nt $stamp ]]; then
    cmake --preset "${preset/cuda-test/cuda}" "$@" >build/configure.log 2>&1 || {
      cat build/configure.log >&2
      fail "CMake could not configure the build."
    }
    echo "$preset $*" >"$stamp"
  fi
  if [[ $(cmake --build --preset "$preset" -- -n 2>&1) != *"no work to do"* ]]; then
    say "building (the first time takes several minutes)"
    cmake --build --preset "$preset" --parallel "$(build_jobs)" >&2 </dev/null
  fi
)

# One job for each core, and for each 2 GB of free memory.
build_jobs() {
  awk -v cores="$(nproc)" '/^MemAvailable/ { n = int($2 / 2000000); print (n < 1 ? 1 : n < cores ? n : cores) }' \
    /proc/meminfo
}
