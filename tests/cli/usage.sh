# Help, suggestions and exit codes.

# Requires exit code 2, and the first argument in the message.
wrong() {
  local expected=$1 code=0
  shift
  wick "$@" >/dev/null 2>"$TMP/error" || code=$?
  [ "$code" -eq 2 ]
  grep -F -- "$expected" "$TMP/error"
}

wick --version | grep -Ex 'wick [0-9]+\.[0-9]+\.[0-9]+'
wick targets >"$TMP/targets"
grep -E '^ethos-u65-256 +Ethos_U65_High_End +Dedicated_Sram_384KB' "$TMP/targets"

# Every command has examples, and its help fits a terminal.
commands=$(wick --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
grep -x compile <<<"$commands"
for command in $commands; do
  wick "$command" --help >"$TMP/help"
  grep "^  wick $command" "$TMP/help"
  wick help "$command" | cmp - "$TMP/help"
  [ "$(sed '1d; /^Examples:/,$d' "$TMP/help" | wc -L)" -le 80 ]
done

# The manual has every option of compile.
for option in $(wick compile --help | grep -oE '^  (-., )?--[a-z-]+' | grep -oE -- '--[a-z-]+'); do
  grep -qE -- "$option[ \`]" docs/reference/cli.md
done

model=examples/digits/model.pt2
compile=(compile "$model" -o "$TMP/m.pte")
wrong "no command"
wrong "did you mean 'compile'?" complie
wrong "did you mean '--calibration'?" "${compile[@]}" --target cpu --calib x
wrong "did you mean '--sram-budget'?" "${compile[@]}" --target cpu --sram_budget=1K
wrong "did you mean 'ethos-u55-128'?" "${compile[@]}" --target u55-128
wrong "one of ethos-u65-256, ethos-u65-512?" "${compile[@]}" --target ethos-u65-128
wrong "did you mean 'a16w8'?" "${compile[@]}" --target cpu --quant a16w
wrong "--target TARGET is missing" "${compile[@]}"
wrong "--target needs a value" "${compile[@]}" --target --no-fallback
wrong "--target was given twice" "${compile[@]}" --target cpu --target tosa-fp
wrong "--no-fallback takes no value" "${compile[@]}" --target cpu --no-fallback=no
wrong "unexpected argument 'extra'" inspect examples/digits/model.pt2 extra
wrong "--vela-flag is empty" "${compile[@]}" --target ethos-u55-128 --vela-flag ""
wrong "takes only COP1" "${compile[@]}" --target ethos-u55-128 --vela-flag "--cop-format COP2"
wrong "does not use Vela" "${compile[@]}" --target cpu --memory-mode Shared_Sram
wrong "a .json or .html file" "${compile[@]}" --target cpu --report "$TMP/report.txt"
wrong "a whole number" "${compile[@]}" --target cpu --threads 0
wrong "a number" "${compile[@]}" --target cpu --min-sqnr nan
for size in 0 -1K 1.5 12Q K 1e30; do
  wrong "a size such as" "${compile[@]}" --target cpu --sram-budget "$size"
done
[ ! -e "$TMP/m.pte" ]

# An input is never overwritten, under any name.
cp "$model" "$TMP/model.pt2"
wrong "is also an input" compile "$TMP/model.pt2" --target cpu -o "$TMP/./model.pt2"

# Both spellings of an option mean the same, and a program can go down a pipe.
wick "${compile[@]}" --target cpu --sram-budget 1.5MiB
wick compile --output=/dev/stdout --target=CPU --sram-budget=512k -- "$model" | cmp - "$TMP/m.pte"

# A failure leaves the earlier program.
cp "$TMP/m.pte" "$TMP/before.pte"
not wick compile "$TMP/none.pt2" --target cpu -o "$TMP/m.pte" | grep none.pt2
cmp "$TMP/m.pte" "$TMP/before.pte"
not sh -c 'wick targets >/dev/full' | grep 'cannot write to standard output'
