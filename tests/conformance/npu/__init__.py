"""Testing the Ethos-U emulator on streams that come straight from Vela."""
