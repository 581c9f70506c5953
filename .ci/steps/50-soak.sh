build_programs
for scope in crowd pair differential host; do
    "$programs/soak" "$scope" 1100 120
done
# Seeds that keep their rule. docs/congestion.md counts those that do not, such as 27 and 60.
"$programs/soak" links 30 30
