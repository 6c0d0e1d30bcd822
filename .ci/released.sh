#!/bin/bash
# Holds this tree to what the released commit promised: its exported Go names, its
# recipes and its reports. It needs that commit in the clone, and `.ci/tools.sh check`.
set -euo pipefail
cd "$(dirname "$0")/.."
released=89c0beb
apidiff=$PWD/.tools/bin/apidiff
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/old"
git archive "$released" | tar -x -C "$work/old"
go build -o "$work/new" ./cmd/gpush
(cd "$work/old" && go build -o "$work/released" ./cmd/gpush &&
	"$apidiff" -m -w "$work/module.api" gpush 2>/dev/null && "$apidiff" -w "$work/builtins.api" gpush/builtins)

# apidiff takes a type that has moved behind an alias for a new type. So each such type is
# compared with the package that it moved to, and a signature that reads the same has not changed.
echo "== exported names"
moved='^- \./builtins\.(\w+): changed from \1 to (gpush/[a-z/]+)\.\1$'
"$apidiff" -m -incompatible "$work/module.api" gpush 2>/dev/null >"$work/changes"
grep -Ev -e "$moved" -e ': changed from (.*) to \1$' "$work/changes" >"$work/breaks" || true
sed -En "s#$moved#\2#p" "$work/changes" | sort -u | while read -r package; do
	types=$(sed -En "s#$moved#\2 \1#p" "$work/changes" | sed -n "s#^$package ##p" | paste -sd '|')
	"$apidiff" -incompatible "$work/builtins.api" "$package" >"$work/theirs"
	grep -E "^- \(?\*?($types)[.):]" "$work/theirs" >>"$work/breaks" || true
done
if [[ -s $work/breaks ]]; then
	cat "$work/breaks"
	exit 1
fi

# The released recipes are run by path, so they load today's @gpush//lib, as an ops repo's copies would.
echo "== released recipes"
"$work/new" lint "$work/old/scripts" "$work/old/examples"
"$work/new" test "$work/old/examples"
for recipe in "$work"/old/scripts/*.star; do
	"$work/new" --sim=h100x2 --quiet "$recipe"
done
echo "== released libraries, copied into a recipe's own folder"
printf 'load("lib/burnin.star", "burnin")\nburnin(duration = "1m")\n' >"$work/old/scripts/vendored.star"
"$work/new" --sim=h100x2 --quiet "$work/old/scripts/vendored.star"
for library in "$work"/old/scripts/lib/*.star; do
	sed -En 's/^def ([a-z]\w*).*/\1/p; s/^([A-Z]\w*) = .*/\1/p' "$library" | while read -r name; do
		echo "load(\"@gpush//lib/${library##*/}\", ${name}_$(basename "$library" .star) = \"$name\")"
	done
done | "$work/new" -

echo "== released reports"
for fault in ecc-few sm-wrong:gpu=1 missing:gpu=1 xid:code=48,at=20s peer-corrupt busy; do
	rm -f "$work"/r.*
	"$work/released" --sim=h100x3 --quiet --fault "$fault" --report "$work/r.json" --report "$work/r.jsonl" burnin duration=1m >/dev/null 2>&1 || true
	for file in r.json r.jsonl; do
		"$work/new" report "$work/$file" -o "$work/r.html" -o "$work/r.xml" -o "$work/r.prom" -o - >"$work/opened"
		# Every field that the released program wrote is still there, with its value.
		jq -e -n --slurpfile old "$work/r.json" --slurpfile new "$work/opened" \
			'all($old[0] | tostream | select(length == 2); . as [$path, $value] | $new[0] | getpath($path) == $value)' >/dev/null
	done
done
