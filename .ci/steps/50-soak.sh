build_programs
for scope in crowd pair differential host; do
    "$programs/soak" "$scope" 1000 300
done
"$programs/soak" links 0 50
