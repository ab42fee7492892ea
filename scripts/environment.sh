# Sourced by the other scripts: makes .venv from the pinned versions when it is missing or out of date.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
uv_version=0.13.15

find_python() {
  for python in python3 python3.13 python3.12 python3.11; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
  done
  echo "workings needs Python 3.11 or later, and none is on PATH." >&2
  exit 2
}

find_uv() {
  uv=$root/.tools/bin/uv
  [ -x "$uv" ] && return
  command -v uv >/dev/null && uv=uv && return
  find_python
  echo "Installing uv $uv_version into .tools" >&2
  # Debian and Ubuntu package venv and pip separately, so either may be the one that is there.
  if "$python" -m venv "$root/.tools" >/dev/null 2>&1; then
    "$root/.tools/bin/python" -m pip install --quiet "uv==$uv_version" >&2
  elif rm -rf "$root/.tools" && "$python" -m pip --version >/dev/null 2>&1; then
    "$python" -m pip install --quiet --target "$root/.tools" "uv==$uv_version" >&2
  else
    echo "This Python has neither venv nor pip. Install one (apt install python3-venv), or install uv." >&2
    exit 2
  fi
}

make_environment() {
  local wanted
  wanted="$root $(cat "$root/requirements.lock" "$root/pyproject.toml" | cksum)"
  [ "$(cat "$venv/.installed" 2>/dev/null)" = "$wanted" ] && return
  find_python
  find_uv
  echo "Setting up .venv (once; about a minute)" >&2
  [ -x "$venv/bin/python" ] || "$uv" venv --quiet --clear --python "$("$python" -c 'import sys; print(sys.executable)')" "$venv" >&2
  # The sandbox sees its libraries read-only, so they are compiled now.
  "$uv" pip install --quiet --python "$venv/bin/python" --compile-bytecode \
    --requirement "$root/requirements.lock" --editable "$root" >&2
  echo "$wanted" >"$venv/.installed"
}
