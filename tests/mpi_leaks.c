// Open MPI leaks by itself. This has LeakSanitizer pass over that, and count only what the worker has allocated.
#include <dlfcn.h>

// A leak from a plug-in that has been unloaded has no name to be known by.
int dlclose(void *handle) { // NOLINT(readability-inconsistent-declaration-parameter-name)
    (void)handle;
    return 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier): LeakSanitizer asks for these names.
const char *__lsan_default_suppressions(void);
const char *__lsan_default_options(void);

const char *__lsan_default_suppressions(void) {
    return "leak:libmpi\nleak:libopen-\nleak:mca_\nleak:libpmix\nleak:libhwloc\nleak:libevent\nleak:libc.so\nleak:ld-"
           "linux\n";
}

const char *__lsan_default_options(void) {
    return "print_suppressions=0:malloc_context_size=2";
}
// NOLINTEND(bugprone-reserved-identifier)
