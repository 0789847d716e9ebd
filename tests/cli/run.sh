digits=examples/digits
wick compile $digits/model.pt2 --target cpu -o "$TMP/m.pte"

wick run "$TMP/m.pte" --input $digits/test.npz -o "$TMP/one.npz" --threads 1 2>&1 |
  grep -F '360 calls, output_0 f32<360x1x10>'
wick run "$TMP/m.pte" --input $digits/test.npz -o "$TMP/three.npz" --threads 3 --repeat 2 |
  grep -E '^inference: [0-9.]+ ms$'
cmp "$TMP/one.npz" "$TMP/three.npz"

wick inspect "$TMP/m.pte" | grep -E 'image +f32<1x1x8x8>'
wick inspect "$TMP/m.pte" --json | grep -F '"target": "cpu"'
wick inspect $digits/model.pt2 | grep -F image

# One changed weight.
cp "$TMP/m.pte" "$TMP/changed.pte"
printf 'oops' | dd of="$TMP/changed.pte" bs=1 seek=$(($(wc -c <"$TMP/m.pte") - 2000)) conv=notrunc
not wick run "$TMP/changed.pte" --input $digits/test.npz -o "$TMP/no.npz" | grep 'has changed since'
not wick inspect "$TMP/changed.pte" | grep 'has changed since'

head -c 3000 "$TMP/m.pte" >"$TMP/short.pte"
not wick run "$TMP/short.pte" --input $digits/test.npz -o "$TMP/no.npz" | grep 'damaged'
not wick run $digits/model.pt2 --input $digits/test.npz -o "$TMP/no.npz" | grep 'wick compile'
not wick run "$TMP/m.pte" --method train --input $digits/test.npz -o "$TMP/no.npz" | grep 'forward'
not wick run "$TMP/m.pte" --input tests/released/keywords/calibration.npz -o "$TMP/no.npz" | grep image
[ ! -e "$TMP/no.npz" ]

# No input is overwritten, under whatever name. An earlier result beside the data may be.
refused() {
  local code=0
  wick "$@" 2>"$TMP/why" || code=$?
  [ $code -eq 2 ]
  grep 'is also an input' "$TMP/why"
}
mkdir "$TMP/data"
cp $digits/test.npz "$TMP/data/a.npz"
ln -s data/a.npz "$TMP/link.npz"
cp "$TMP/m.pte" "$TMP/data/m.c"
refused run "$TMP/m.pte" --input "$TMP/data/a.npz" -o "$TMP/data/../data/a.npz"
refused run "$TMP/m.pte" --input "$TMP/data" -o "$TMP/link.npz"
refused compile $digits/model.pt2 --target tosa-int --calibration "$TMP/data" -o "$TMP/data/a.npz"
refused run "$TMP/data/m.c" --input $digits/test.npz -o "$TMP/data/m.c"
cmp "$TMP/data/a.npz" $digits/test.npz
cmp "$TMP/data/m.c" "$TMP/m.pte"
wick run "$TMP/m.pte" --input "$TMP/data" -o "$TMP/data/expected.npz"
wick run "$TMP/m.pte" --input "$TMP/data" -o "$TMP/data/expected.npz"
mkdir -p "$TMP/bundle/wick"
cp $digits/test.npz "$TMP/bundle/wick/NOTICE"
refused bundle "$TMP/m.pte" --self-test --input "$TMP/bundle/wick/NOTICE" -o "$TMP/bundle"

# A name in a program does not get to command the terminal, or to reorder its line.
cat >"$TMP/names.wir" <<'END'
graph {
  %x = input name="a\1b\c2\9b\e2\80\ae" : f32<3>
  %y = clamp %x high=6
  output %y name="y"
}
END
wick compile "$TMP/names.wir" --target cpu -o "$TMP/names.pte"
wick inspect "$TMP/names.pte" | grep -F 'a\x1b\xc2\x9b\xe2\x80\xae'
