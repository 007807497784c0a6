# shellcheck shell=bash
# Sourced by the scripts under deploy/ and tests/.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Downloads live outside the checkout, where all of a user's checkouts share them.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rdmascope
export repo cache
# Debian keeps sbin (depmod, modprobe, ethtool) off an ordinary user's PATH.
export PATH=$PATH:/usr/sbin:/sbin:$cache/tools/bin

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Waits for the cache's lock of this name, and holds it until the script exits.
lock_cache() {
  mkdir -p "$cache"
  exec {cache_lock}>"$cache/$1.lock"
  flock "$cache_lock"
}

# Makes the current directory hold package lists for private_apt. Debian
# withdraws superseded packages, so the machine's own lists may name one that
# is gone, and only root can refresh those.
fetch_private_apt_lists() {
  mkdir -p lists/partial
  private_apt get -qq update >&2 || say "some package lists are unavailable"
}

# Runs apt-get or apt-cache ($1 is "get" or "cache") without privilege.
private_apt() {
  "apt-$1" -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" "${@:2}"
}

in_ci() { [[ ${CI:-} == true ]]; }

# Configures build/. In CI, compiler warnings are errors.
configure_with_tests() {
  local preset=default
  if in_ci; then preset=ci; fi
  cmake -S "$repo" --preset "$preset" -DRDMASCOPE_TESTS=ON --log-level=WARNING >/dev/null
}
