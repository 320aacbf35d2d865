# make test-torch      runs real PyTorch jobs under the recorder
# make bench-recorder  measures what recording adds to a training step
#
# Both first install PyTorch for CPUs into build/torch; see tools/setup-torch.

.PHONY: test-torch bench-recorder

$(addsuffix /traces/recorder/module.o,build/release build/sanitized): traces/recorder/lockstep_recorder.py

test-torch:
	@tools/setup build test
	@tools/setup-torch
	@$(MAKE) -s -j$(JOBS) build/sanitized/lockstep
	LOCKSTEP=build/sanitized/lockstep $(VENV)/pytest -q -n 2 --dist loadfile tests/torch

bench-recorder:
	@tools/setup build test
	@tools/setup-torch
	@$(MAKE) -s -j$(JOBS) all
	python3 -B bench/recorder.py build/lockstep build/torch/bin/python
