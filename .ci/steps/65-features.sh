# Each library with no feature, with each one alone, with its defaults and with all. The features
# of senet-proto are those of the crates behind it.
need_debian jq

for package in senet-{proto,games,embedded,std,tokio}; do
    features=$(features_of "$package" | jq -r 'keys[]')
    sources=$(cargo metadata --no-deps --format-version 1 |
        jq -r --arg name "$package" '.packages[] | select(.name == $name) | .manifest_path | sub("Cargo.toml$"; "src")')
    for feature in "" $features "$features"; do
        # A feature that a backend only forwards changes nothing in it.
        if [[ $package != senet-proto && $feature =~ ^[a-z0-9-]+$ && $feature != default ]]; then
            grep -rqF "feature = \"$feature\"" "$sources" || continue
        fi
        without_warnings cargo check --package "$package" --no-default-features --features "$feature"
    done
    echo "$package: $(wc -l <<<"$features") features"
done
