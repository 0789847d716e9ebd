# A board's .ini as editors save it and people type it. Without Vela, only Wick reads it.
cat >"$TMP/clean.ini" <<'END'
[System_Config.Board]
core_clock=200e6
axi0_port=Sram
axi1_port=OffChipFlash
OffChipFlash_clock_scale=0.125
[Memory_Mode.Shared]
const_mem_area=Axi1
arena_cache_size=393216
END
profile() {
  sed -E "$1" "$TMP/clean.ini" | iconv -t "${2:-UTF-8}" >"$TMP/board.ini"
  wick profile tests/released/u55.pte --json --vela-config "$TMP/board.ini" \
    --system-config Board --memory-mode Shared
}

profile '' >"$TMP/expected"
[ "$(profile 's/0.125/0.25/')" != "$(cat "$TMP/expected")" ]
for edit in 's/=(.*)/ = "\1"/' 's/=.*/& # 2 µs/' 's/=/: /' 's/.*/\t& ; why/' '1s/^/\xef\xbb\xbf/'; do
  profile "$edit" | cmp - "$TMP/expected"
done
profile 's/$/\r/' UTF-16 | cmp - "$TMP/expected"
profile '1s/^/; 2 µs\r\n/' CP1252 | cmp - "$TMP/expected"

not profile 's/0.125/0,125/' | grep "board.ini:5: OffChipFlash_clock_scale is '0,125', .*decimal point"
not profile 's/200e6/200 MHz/' | grep 'board.ini:2: .*without a unit'
not profile 's/393216/384K/' | grep 'board.ini:8: .*no number'
not profile 's/=Sram/=SRAM/' | grep "board.ini:3: .*did you mean 'Sram'"
not profile 's/=Axi1/=/' | grep 'board.ini:7: .*none of Axi0, Axi1'
not profile '2p' | grep 'board.ini:3: .*has set it before'
