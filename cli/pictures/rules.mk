# make test-browser  loads the pages of --html in Chromium, which it first installs

.PHONY: test-browser

$(addsuffix /cli/pictures/page.o,build/release build/sanitized): $(wildcard cli/pictures/page/*)

test-browser:
	@tools/setup build test mpi browser
	@$(MAKE) -s -j$(JOBS) all
	$(VENV)/pytest -q tests/browser
