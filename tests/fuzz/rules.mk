# make fuzz  runs libFuzzer with the sanitizers on each parser, for FUZZ_SECONDS; FUZZ_TARGETS chooses among them
#
# What it learns stays in build/fuzz/corpus, and an input that fails goes to build/fuzz/findings.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= schedule pickle dump_json profile nsight chakra recording log archive cluster measurements hosts witness
FUZZ_CC ?= clang
FUZZ_SOURCES = $(filter base/% sim/% models/% traces/% validate/calibration/%,$(SOURCES))
MORE_C_FILES += tests/fuzz/targets.c

.PHONY: fuzz

fuzz:
	@tools/setup build test fuzz
	@$(MAKE) -s -j$(JOBS) build/fuzz/seeds build/fuzz/fuzzer
	@$(MAKE) -s -k $(FUZZ_TARGETS:%=fuzz-%)

fuzz-%:
	@mkdir -p build/fuzz/corpus/$* build/fuzz/findings
	@FUZZ_TARGET=$* build/fuzz/fuzzer -max_total_time=$(FUZZ_SECONDS) -max_len=100000 -timeout=30 -rss_limit_mb=4096 \
		-artifact_prefix=build/fuzz/findings/$*- build/fuzz/corpus/$* build/fuzz/seeds/$* >build/fuzz/$*.log 2>&1 \
		|| { tail -n 60 build/fuzz/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 build/fuzz/$*.log)"

build/fuzz/seeds: tests/fuzz/seeds.py
	PYTHONPATH=tests/e2e $(VENV)/python -B $< $@
	@touch $@

build/fuzz/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	$(FUZZ_CC) $(STANDARD) $(CPPFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

build/fuzz/parts.a: $(FUZZ_SOURCES:%.c=build/fuzz/%.o)

build/fuzz/fuzzer: build/fuzz/tests/fuzz/targets.o build/fuzz/parts.a
	$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBRARIES) -o $@

tidy: build/tidy/tests/fuzz/targets.c

-include $(shell find build/fuzz -name '*.d' 2>/dev/null)
