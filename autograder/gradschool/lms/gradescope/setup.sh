#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the autograder's image.
set -euo pipefail
cd "$(dirname "$0")"

is_recent() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11, 1))' 2>/dev/null; }
install() { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"; }

if is_recent python3; then
  python3 -c 'import ensurepip' 2>/dev/null || install python3-venv
  python3 -m venv venv
else
  python3 -m pip --version >/dev/null 2>&1 || install python3-pip
  # Ubuntu 22.04 has Python 3.10, and only a release candidate of 3.11. So the instructor's release comes
  # from conda-forge, by conda's own library. It goes in this folder, where the user nobody can run it.
  tools=$(mktemp -d)
  python3 -m pip install --quiet --no-cache-dir --target "$tools" 'py-rattler>=0.30,<0.31'
  PYTHONPATH=$tools RATTLER_CACHE_DIR=$tools/cache python3 - "$(cat python-version)" "$PWD/python" <<'END'
import asyncio, sys
from rattler import VirtualPackage, install, solve

async def fetch(version, folder):
    packages = await solve(["conda-forge"], [f"python {version}.*"], virtual_packages=VirtualPackage.detect())
    await install(packages, folder, show_progress=False)

asyncio.run(fetch(*sys.argv[1:]))
END
  rm -r "$tools"
  python/bin/python -m venv venv
fi

pip="venv/bin/python -m pip install --quiet --no-cache-dir"
# The default build of torch brings gigabytes of CUDA.
$pip --no-deps --retries 0 --timeout 10 --index-url https://download.pytorch.org/whl/cpu \
  "$(grep '^torch==' requirements.txt)" 2>/dev/null || echo "The CPU build of torch is out of reach."
$pip --requirement requirements.txt
venv/bin/python -m compileall -q gradschool
venv/bin/python -c 'import gradschool.check, gradschool.lms.gradescope.results'
chmod -R go-rwx class
