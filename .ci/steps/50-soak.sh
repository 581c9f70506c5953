build_programs
for scope in crowd pair differential host; do
    "$programs/soak" "$scope" 1100 120
done
"$programs/soak" links 0 30
