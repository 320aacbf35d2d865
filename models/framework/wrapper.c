#include "models/framework/wrapper.h"

#include <string.h>

static const Wrapper *const WRAPPERS[] = {&NO_WRAPPER, &DDP_WRAPPER, &FSDP_WRAPPER};

const Wrapper NO_WRAPPER = {.name = "none", .forward = run_forward, .backward = run_backward};

const Wrapper *wrapper_at(size_t index) {
    return index < COUNT_OF(WRAPPERS) ? WRAPPERS[index] : NULL;
}

bool wrapper_takes(const Wrapper *wrapper, const char *option) {
    for (const char *const *own = wrapper->options; own && *own; own++) {
        if (strcmp(*own, option) == 0) {
            return true;
        }
    }
    return false;
}

Phrase wrappers_taking(const char *option) {
    Phrase list = {""};
    for (size_t i = 0; i < COUNT_OF(WRAPPERS); i++) {
        if (wrapper_takes(WRAPPERS[i], option)) {
            list = phrase("%s%swrap=%s", list.text, *list.text ? " or " : "", WRAPPERS[i]->name);
        }
    }
    return list;
}
