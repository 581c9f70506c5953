# Each library with no feature, with each one alone, with its defaults and with all. The features
# of senet-proto are those of the crates behind it.
need_debian jq

for package in senet-{proto,games,embedded,std,tokio}; do
    features=$(features_of "$package" | jq -r 'keys[]')
    for feature in "" $features "$features"; do
        without_warnings cargo check --package "$package" --no-default-features --features "$feature"
    done
    echo "$package: $(wc -l <<<"$features") features"
done
