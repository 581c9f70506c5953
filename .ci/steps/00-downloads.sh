# Fetches what later steps will ask for, while the first ones compile.
. .ci/godot.sh
read -ra packages < <(sed -n 's/^need_debian //p' .ci/steps/[1-9]*.sh | paste -sd' ')
need_debian "${packages[@]}"
need_newer_godots || echo "Godot's own step will try again."
