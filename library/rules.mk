# liblockstep shares the program's objects, and shows only the functions of include/lockstep.h.

APART += library/library.c
VERSION := $(shell sed -n 's/.*LOCKSTEP_VERSION "\(.*\)"/\1/p' include/lockstep.h)
SONAME := liblockstep.so.0

all: build/$(SONAME)
tidy: build/tidy/library/library.c build/tidy/examples/library.c
MORE_C_FILES += examples/library.c
build/tidy/examples/library.c: STANDARD += -Iinclude
build/sanitized/tests/unit/test_library: build/sanitized/library/library.o

build/$(SONAME): build/release/library/library.o build/release/parts.a
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),--no-undefined,--as-needed $^ $(LIBRARIES) -o $@

-include build/release/library/library.d build/sanitized/library/library.d
