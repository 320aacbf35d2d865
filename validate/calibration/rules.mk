# make constants POINTS=measurements.csv   refits models/costs/constants.c, and prints each system's held-out error
APART += validate/calibration/fit_constants.c
FIT_OBJECTS = $(LIBRARY:%.c=build/release/%.o)
.PHONY: constants

.SECONDEXPANSION:
build/fit_constants: build/release/validate/calibration/fit_constants.o $$(FIT_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

constants: build/fit_constants
	build/fit_constants $(POINTS) >build/constants.c
	clang-format --assume-filename=models/costs/constants.c <build/constants.c >models/costs/constants.c

tidy: build/tidy/validate/calibration/fit_constants.c
-include build/release/validate/calibration/fit_constants.d
