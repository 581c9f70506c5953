# Each library with no feature, with each one alone, with its defaults and with all.
need_debian jq

for package in senet-{proto,embedded,std,tokio}; do
    features=$(features_of "$package" | jq -r 'keys[]')
    for feature in "" $features "$features"; do
        without_warnings cargo check --package "$package" --no-default-features --features "$feature"
    done
    echo "$package: $(wc -l <<<"$features") features"
done
