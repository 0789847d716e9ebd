# --codegen wick, with no Vela. Each compile checks its binary on the emulator.
export WICK_VELA=/dev/null
digits=(compile examples/digits/model.pt2 --calibration examples/digits/calibration.npz)
own=(--codegen wick -o "$TMP/m.pte")
check() { FileCheck tests/cli/codegen.sh --check-prefix="$1" --implicit-check-not=repair "${@:2}"; }

wick "${digits[@]}" "${own[@]}" --target ethos-u55-128 --sram-curve | check CURVE
# CURVE:      Codegen Wick's own, whose command streams have not run on silicon
# CURVE-NOT:  Vela
# CURVE:      Curve NPU's SRAM NPU's cycles
# CURVE-NEXT: {{[0-9,]+ [0-9,]+}}

for model in tests/fuzz/tflite/*-i8.tflite; do
  wick compile "$model" "${own[@]}" --target ethos-u55-32 --effort fast | check EACH
  wick compile "$model" "${own[@]}" --target ethos-u65-512 --conservative | check EACH
done
wick "${digits[@]}" "${own[@]}" --target ethos-u55-256 --quant a16w8 --effort high | check EACH
# EACH: Codegen Wick's own

not wick "${digits[@]}" "${own[@]}" --target ethos-u55-64 --io int8 --sram-budget 100 | check SMALL
# SMALL: error: {{.*}} needs {{[0-9,]+}} bytes
