# make         builds build/lockstep
# make demo    diagnoses a real hang and replays a real profile
# make test    runs all the tests under AddressSanitizer and UndefinedBehaviorSanitizer
# make lint    runs the formatters' checks and the linters; `make format` applies the formatters
# make bench   measures speed and memory; ROWS and RUNS choose what and how often, see docs/measurements.md
# make validate-gpu, make bench-network, make bench-verdicts and make portable: see docs/validate.md
#
# demo, test, lint and bench first install what they need; see tools/setup.

CFLAGS ?= -O2 -g
STANDARD := -std=c11 -D_GNU_SOURCE -I.
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla -Werror
SANITIZE := -O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer
LIBRARIES := -lyajl -lz -lgsl -lgslcblas -linih -lexpat -larchive -lprotobuf-c -lsqlite3 -lmd -lm -pthread
# On x86, GCC clears small structs with `rep stos`, which is slow to start and took a tenth of the engine's time.
TUNING := $(shell $(CC) -mstringop-strategy=libcall -E - </dev/null >/dev/null 2>&1 && echo -mstringop-strategy=libcall)
JOBS := $(shell getconf _NPROCESSORS_ONLN)
VENV := build/venv/bin

FOLDERS := base sim models traces analysis validate cli library
# A folder with a rules.mk of its own can name sources here that are no part of the main program.
APART :=
SOURCES = $(filter-out $(APART),$(ALL_SOURCES))
ALL_SOURCES := $(sort $(shell find $(FOLDERS) -name '*.c'))
.DEFAULT_GOAL := all
include $(shell find $(FOLDERS) -name rules.mk) packaging/rules.mk $(wildcard tests/*/rules.mk)

UNIT_SOURCES := $(wildcard tests/unit/*.c)
C_FILES := $(ALL_SOURCES) $(MORE_C_FILES) $(UNIT_SOURCES) $(shell find $(FOLDERS) include tests/unit -name '*.h')
UNIT_TESTS := $(UNIT_SOURCES:%.c=build/sanitized/%)

.PHONY: all demo test lint tidy format bench clean libraries
.SECONDARY:

all: build/lockstep

build/lockstep: $(SOURCES:%.c=build/release/%.o)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

build/release/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	$(CC) $(STANDARD) $(WARNINGS) $(TUNING) -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

build/sanitized/lockstep: $(SOURCES:%.c=build/sanitized/%.o)
	$(CC) $(SANITIZE) $(LDFLAGS) $^ $(LIBRARIES) -o $@

# From an archive, the library and the unit tests take only what they need.
build/release/parts.a: $(SOURCES:%.c=build/release/%.o)
build/sanitized/parts.a: $(SOURCES:%.c=build/sanitized/%.o)
build/%/parts.a:
	rm -f $@
	$(AR) rcsT $@ $(filter-out %/main.o,$^)

$(UNIT_TESTS): %: %.o build/sanitized/parts.a
	$(CC) $(SANITIZE) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -lcmocka -o $@

build/sanitized/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	$(CC) $(STANDARD) $(WARNINGS) $(CPPFLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

libraries:
	@CC="$(CC)" CPPFLAGS="$(CPPFLAGS)" tools/setup --only-check build

demo:
	@tools/setup build
	@$(MAKE) -s -j$(JOBS) all
	@printf '\n$$ lockstep check examples/dumps\n'
	@build/lockstep check examples/dumps; test $$? -eq 1
	@printf '\n$$ lockstep run examples/profiles\n'
	@build/lockstep run examples/profiles
	@printf '\n$$ lockstep run examples/profiles --set cpu_scale@1=1.5\n'
	@build/lockstep run examples/profiles --set cpu_scale@1=1.5

test:
	@tools/setup build test mpi
	@$(MAKE) -s -j$(JOBS) build/sanitized/lockstep $(UNIT_TESTS)
	@set -e; for test in $(UNIT_TESTS); do $$test; done
	LOCKSTEP=build/sanitized/lockstep $(VENV)/pytest -q -n $$(($(JOBS) + 1)) --dist loadfile

lint:
	@tools/setup build test lint mpi
	@tools/check-includes
	@clang-format --dry-run -Werror $(C_FILES)
	@$(MAKE) -s -k -j$(JOBS) tidy
	$(VENV)/ruff format --check .
	$(VENV)/ruff check .
	$(VENV)/mypy

# The analyser follows each function for this many steps. Its own 225000 takes eight times as long, too long for CI.
ANALYSER_STEPS ?= 15000

# A file a run: in one run, clang-tidy's analyser carries state from file to file.
tidy: $(addprefix build/tidy/,$(SOURCES) $(UNIT_SOURCES))

build/tidy/%: % .clang-tidy $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(STANDARD) $(CPPFLAGS) -Xclang -analyzer-config -Xclang max-nodes=$(ANALYSER_STEPS) \
		>$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

format:
	@tools/setup build test lint
	@clang-format -i $(C_FILES)
	$(VENV)/ruff format .

bench:
	@tools/setup build bench
	@$(MAKE) -s -j$(JOBS) all
	python3 -B bench/bench.py build/lockstep $(if $(ROWS),--rows '$(ROWS)') $(if $(RUNS),--runs '$(RUNS)') \
		$(if $(DUMPS),--dumps '$(DUMPS)') $(if $(PROFILES),--profiles '$(PROFILES)')

clean:
	rm -rf build

-include $(SOURCES:%.c=build/release/%.d) $(patsubst %.c,build/sanitized/%.d,$(SOURCES) $(UNIT_SOURCES))
