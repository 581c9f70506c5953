# The script that draws the README's picture, and the one that tests pyenet.
need_debian python3-venv
python3 -m venv "$TOOLS/python"
PATH=$TOOLS/python/bin:$PATH
pip install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0

ruff check --no-cache --line-length 120 .
ruff format --no-cache --line-length 120 --check docs/plots backend-std/libenet
mypy --strict --cache-dir /dev/null docs/plots backend-std/libenet/tests/games
