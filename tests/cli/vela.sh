# A Vela that is missing, broken, old or slow.
compile=(compile examples/digits/model.pt2 --target ethos-u55-128
  --calibration examples/digits/calibration.npz -o "$TMP/out/m.pte")
mkdir "$TMP/out" "$TMP/temporary"
export TMPDIR=$TMP/temporary

not env WICK_VELA="$TMP/none" wick "${compile[@]}" | grep 'pip install'
not env WICK_VELA= WICK_TOOLS="$TMP" PATH="$WICK_BUILD" wick "${compile[@]}" |
  grep 'cannot find Vela'
not wick "${compile[@]}" --vela /bin/false | grep 'is not Vela as pip installs it'
not wick "${compile[@]}" --vela-flag=--fastest >"$TMP/error"
grep 'unrecognized arguments: --fastest' "$TMP/error"
[ "$(wc -l <"$TMP/error")" -eq 1 ]
not wick "${compile[@]}" --vela-flag=--fastest --verbose >"$TMP/error"
grep '^usage: vela' "$TMP/error"

# A module that stands before Vela's core, and tampers with it.
with_core() {
  mkdir -p "$TMP/site/ethosu"
  printf '%s\n' "$(cat tests/cli/core.py)" "$1" >"$TMP/site/ethosu/regor.py"
  export PYTHONPATH=$TMP/site PYTHONDONTWRITEBYTECODE=1
}

with_core 'regor.compile = lambda *a, **k: os.kill(os.getpid(), 9)'
not wick "${compile[@]}" | grep 'Vela failed: it crashed with signal 9'
with_core 'import something_missing'
not wick "${compile[@]}" | grep 'Vela stopped: .*ModuleNotFoundError'

with_core 'print("noise", flush=True)'
wick "${compile[@]}" --no-cache
rm "$TMP/out/m.pte"

# A crash on one operator is repaired, here on the CPU, and the TOSA gets the same repair.
cat >"$TMP/m.wir" <<'END'
graph {
  %x = input : f32<1x16> as(i8, 0.02, 0)
  %s = mul %x, %x as(i8, 0.04, 0)
  %t = tanh %s as(i8, 0.008, 0) at("squash", "head", "net.py", 7)
  output %t
}
END
with_core 'real = regor.compile
regor.compile = lambda *a, **k: os.abort() if b"squash/table" in a[1] else real(*a, **k)'
small=(compile "$TMP/m.wir" --target ethos-u55-128 --no-cache -o "$TMP/m.pte")
for delegate in ethos-u tosa; do
  wick "${small[@]}" --delegate $delegate --keep "$TMP/$delegate" --report "$TMP/r.json" \
    >"$TMP/$delegate.txt" 2>"$TMP/error"
  grep "warning: net.py:7: layer 'head'.*crashed with signal 6.*runs on the CPU" "$TMP/error"
  grep '"remedy": "cpu"' "$TMP/r.json"
  grep '"kind": "miscompiled"' "$TMP/r.json"
done
cmp "$TMP/ethos-u/partition_0.tosa" "$TMP/tosa/partition_0.tosa"
grep 'Verified .* for [0-9]* random inputs, after 1 repair' "$TMP/ethos-u.txt"
not grep Verified "$TMP/tosa.txt"
not wick "${small[@]}" --no-fallback | grep 'because its NPU code was wrong'

# Running out of time is an error, or a warning if only a smaller schedule is lost.
with_core 'regor.compile = lambda *a, **k: time.sleep(100)'
not wick "${small[@]}" --vela-timeout 0.2 | grep 'within 0.2 seconds.*--vela-timeout'
with_core 'real = regor.compile
regor.compile = lambda *a, **k: time.sleep(100) if "=Size" in k["options"] else real(*a, **k)'
wick "${small[@]}" --vela-timeout 2 --sram-budget 1M 2>"$TMP/error"
grep 'warning: Vela did not finish a trial schedule' "$TMP/error"

# However Wick is ended while Vela works, nothing stays behind.
mkfifo "$TMP/alive"
with_core "regor.compile = lambda *a, **k: (print(1, file=pipe, flush=True), time.sleep(100))
pipe = open('$TMP/alive', 'w')"
set -m # or a job in the background ignores SIGINT
for signal in INT TERM KILL; do
  : >"$TMP/started"
  timeout 60 cat "$TMP/alive" >"$TMP/started" & # ends when the worker and all its jobs have
  watcher=$!
  wick "${compile[@]}" &
  while [ ! -s "$TMP/started" ]; do
    kill -0 $watcher
    sleep 0.05
  done
  kill -"$signal" $!
  code=0
  wait $! || code=$?
  [ "$code" -gt 128 ]
  wait $watcher
done
set +m
[ -z "$(find "$TMP/out" "$TMP/temporary" -mindepth 1)" ]

with_core 'regor.__version__ = "5.0.0"'
wick "${compile[@]}" 2>"$TMP/error"
grep 'warning: Vela 5.0.0 makes dense layers' "$TMP/error"
with_core 'regor.__version__ = "5.3.0"'
wick "${compile[@]}" 2>"$TMP/error"
grep 'warning: Vela 5.3.0 is newer' "$TMP/error"
unset PYTHONPATH

# The cache, the threads and --keep change no byte.
mv "$TMP/out/m.pte" "$TMP/first.pte"
for options in "" --verbose --no-cache --threads=1 "--keep=$TMP/kept files"; do
  wick "${compile[@]}" ${options:+"$options"} 2>>"$TMP/messages"
  cmp "$TMP/out/m.pte" "$TMP/first.pte"
done
grep 'was cached' "$TMP/messages"
ls "$TMP/kept files"/*.tosa "$TMP/kept files"/*_vela.npz

# Where Vela's insides are not as the worker expects, the plain command gives the same program and
# figures. Only the worker and its jobs, which run as `python -c`, see these changes.
wick "${compile[@]}" --report "$TMP/first.json"
for part in __version__ compile; do
  with_core "if '-c' in sys.orig_argv: del regor.$part"
  wick "${compile[@]}" --no-cache --verbose --report "$TMP/second.json" 2>"$TMP/messages"
  grep 'Network summary for graph' "$TMP/messages"
  cmp "$TMP/out/m.pte" "$TMP/first.pte"
  cmp "$TMP/first.json" "$TMP/second.json"
done
[ -z "$(ls -A "$TMP/temporary")" ]
