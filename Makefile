# The work is done by CMake and scripts/setup; these are the commands to remember.
WICK_TOOLS ?= $(HOME)/.cache/wick
export WICK_TOOLS
JOBS ?= $(shell nproc)
ORACLES = "$(WICK_TOOLS)/oracles/bin/python"
DIST ?= dist
SEEDS ?= 0:2000
FUZZ ?= 600
OPTIONS ?= --write
CONFIGURE = cmake -G Ninja -DWICK_TOOLS="$(WICK_TOOLS)" --log-level=WARNING

.PHONY: build ready wheel windows macos windows-wheel macos-wheel wine demo test conformance fuzz sweep operator-table opinfo-table onnx-table lint format clean

# Installs nothing, unlike the targets below it.
build:
	@scripts/setup --check build
	@$(CONFIGURE) -B build >/dev/null
	@cmake --build build -j $(JOBS)

# The same after installing what is missing, and quiet unless the build fails.
ready:
	@scripts/setup build
	@echo "Building build/wick"
	@$(CONFIGURE) -B build >/dev/null
	@cmake --build build -j $(JOBS) >build/build.log 2>&1 || { cat build/build.log; false; }

wheel:
	@scripts/setup build wheel
	"$(WICK_TOOLS)/wheel/bin/python" scripts/build_wheel.py "$(DIST)"

# Cross-builds, with their unit tests, into build/windows and build/macos.
windows macos:
	@scripts/setup $@
	@$(CONFIGURE) -B build/$@ --toolchain "$(CURDIR)/cmake/toolchains/$@.cmake" -DWICK_TESTS=ON \
	  -DWICK_TOOLS= >/dev/null
	@cmake --build build/$@ -j $(JOBS)

windows-wheel macos-wheel: %-wheel:
	@scripts/setup $* wheel
	"$(WICK_TOOLS)/wheel/bin/python" scripts/build_wheel.py "$(DIST)" $*

wine: ready windows
	@scripts/setup wine
	rm -rf build/windows/dist
	@$(MAKE) --no-print-directory windows-wheel DIST=build/windows/dist
	JOBS=$(JOBS) tests/systems/wine build/windows build/windows/dist/*.whl

demo: ready
	build/wick compile examples/digits/model.pt2 --target ethos-u55-128 \
	  --calibration examples/digits/calibration.npz -o build/digits.pte
	build/wick run build/digits.pte --input examples/digits/test.npz -o build/digits.npz
	build/wick compare examples/digits/model.pt2 build/digits.pte \
	  --input examples/digits/test.npz --labels examples/digits/labels.npy

test:
	@scripts/setup build test
	@$(CONFIGURE) -B build/sanitized -DWICK_TESTS=ON -DWICK_SANITIZE=ON >/dev/null
	@cmake --build build/sanitized -j $(JOBS)
	ctest --test-dir build/sanitized -j $(JOBS) --output-on-failure --no-tests=error

conformance: ready
	@scripts/setup firmware install oracles wheel test
	@cmake --build build --target run-vela-output guard-tosa generate-ethosu block-dependencies
	$(ORACLES) -m pytest -n $(JOBS) --dist worksteal tests/conformance

fuzz: ready
	@scripts/setup fuzz
	@$(CONFIGURE) -B build/fuzz -DCMAKE_C_COMPILER=clang -DWICK_FUZZ=ON -DWICK_SANITIZE=ON >/dev/null
	@cmake --build build/fuzz -j $(JOBS) --target fuzzers
	tests/fuzz/run build/fuzz $(FUZZ)

sweep: ready
	@scripts/setup oracles
	$(ORACLES) -m pytest -n $(JOBS) --thorough --seeds $(SEEDS) \
	  $(patsubst %,tests/conformance/test_%.py,random_graphs limits operators models networks onnx codegen codegen_registers)

operator-table: ready
	@scripts/setup oracles
	PYTHONPATH=tests/conformance $(ORACLES) -m operators.table $(if $(CASES),--cases $(CASES))

opinfo-table: ready
	@scripts/setup opinfo
	PYTHONPATH="tests/conformance:$(WICK_TOOLS)/opinfo" $(ORACLES) -m operators.opinfo $(OPTIONS)

onnx-table: ready
	@scripts/setup oracles
	PYTHONPATH=tests/conformance $(ORACLES) -m onnx_models.graphs
	PYTHONPATH=tests/conformance $(ORACLES) -m onnx_models.table

# Each runs the script of its name in bench/, after installing what it NEEDS besides the oracles.
BENCHMARKS = bench accuracy language codegen scaling host-speed emulator-speed timing cpu-costs \
  kernel-costs cortex-m footprint
bench accuracy: NEEDS = third-party
language: NEEDS = language
cpu-costs kernel-costs footprint: NEEDS = firmware
cortex-m: NEEDS = firmware pipeline
.PHONY: $(BENCHMARKS)
$(BENCHMARKS): ready
	@scripts/setup oracles $(NEEDS)
	PYTHONPATH=python:tests/conformance $(ORACLES) bench/$(subst bench,peers,$(subst -,_,$@)).py $(OPTIONS)
	@PYTHONPATH=tests/conformance $(ORACLES) bench/headlines.py

lint:
	@scripts/setup build test lint
	@$(CONFIGURE) -B build/lint -DWICK_TESTS=ON >/dev/null
	scripts/lint

format:
	@scripts/setup lint
	scripts/lint --format

clean:
	rm -rf build build-wheel dist
