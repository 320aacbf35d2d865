#include "traces/dumps/frames.h"

#include <string.h>

#include "models/schedule.h"
#include "traces/dumps/fields.h"

enum { MOST_FRAMES = 256, LONGEST_NAME = 1024 };

// From the least to the most likely to be the user's own.
typedef enum { OWNER_NATIVE, OWNER_TORCH, OWNER_LIBRARY, OWNER_USER } Owner;

typedef struct {
    const char *file, *function;
    int line;
    uint64_t hash;
} Frame;

static const Frame *frame_of(SiteFinder *finder, Data dict) {
    static const Frame unreadable = {"", "", 0, 0};
    if (dict.kind != DATA_DICT) {
        return &unreadable;
    }
    if (!dict.items->meaning) {
        Fields fields;
        fields_read(dict, &fields);
        int64_t line = data_integer(fields.of[FIELD_LINE]);
        Frame frame = {.file = data_text(fields.of[FIELD_FILENAME]),
                       .function = data_text(fields.of[FIELD_NAME]),
                       .line = line > 0 && line < INT32_MAX ? (int)line : 0};
        size_t length = strnlen(frame.file, LONGEST_NAME);
        if (length == LONGEST_NAME || strnlen(frame.function, LONGEST_NAME) == LONGEST_NAME) {
            return &unreadable;
        }
        frame.hash = hash_bytes(frame.file, length) + hash_mix(frame.line);
        dict.items->meaning = arena_copy(finder->scratch, &frame, sizeof frame);
    }
    return dict.items->meaning;
}

static bool is_torch_file(const char *file) {
    static const char *const parts[] = {
        "torch/distributed/", "torch/nn/",  "torch/autograd/", "torch/utils/", "torch/optim/",
        "torch/cuda/",        "torch/amp/", "torch/fx/",       "torch/_",      "-packages/torch/"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *found = strstr(file, parts[i]);
        if (found && (found == file || found[-1] == '/' || *found == '-')) {
            return true;
        }
    }
    return false;
}

static Owner owner_of(const Frame *frame) {
    static const char *const native[] = {".cpp", ".cc", ".c", ".h", ".hpp", ".cu", ".so", "??"};
    const char *file = frame->file;
    for (size_t i = 0; i < COUNT_OF(native); i++) {
        if (ends_with(file, native[i])) {
            return OWNER_NATIVE;
        }
    }
    if (!*file || !frame->line) {
        return OWNER_NATIVE;
    }
    if (is_torch_file(file) || starts_with(file, "<frozen ")) {
        return OWNER_TORCH;
    }
    if (strstr(file, "-packages/")) {
        return OWNER_LIBRARY;
    }
    // Python's own library wraps calls as PyTorch does, and says as little.
    return strstr(file, "/lib/python3") ? OWNER_TORCH : OWNER_USER;
}

// What, inside PyTorch, issued the operation. Earlier rows win.
static const char *issuer_of(const Frame *const *frames, size_t count) {
    static const struct {
        const char *file, *function, *issuer;
    } issuers[] = {
        {"parallel/distributed.py", "_buffers", ISSUER_DDP_BUFFERS},
        {"parallel/distributed.py", "__init__", "DDP's constructor"},
        {"algorithms/join.py", "", "Join"},
        {"parallel/distributed.py", "forward", "DDP's forward"},
        {"distributed/checkpoint/", "", "distributed checkpointing"},
        {"/fsdp/", "", ISSUER_FSDP},
        {"nn/modules/_functions.py", "", ISSUER_SYNC_BN},
        {"distributed/pipelining/", "", "the pipeline schedule"},
        {"distributed/tensor/", "", "DTensor"},
        {"distributed_c10d.py", "_object", "an object collective"},
        {"torch/autograd/", "backward", ISSUER_BACKWARD},
    };
    for (size_t row = 0; row < COUNT_OF(issuers); row++) {
        for (size_t i = 0; i < count; i++) {
            if (strstr(frames[i]->file, issuers[row].file) && strstr(frames[i]->function, issuers[row].function)) {
                return issuers[row].issuer;
            }
        }
    }
    return NULL;
}

static const Site *make_site(Interner *interner, const Frame *const *frames, size_t count) {
    Owner owners[MOST_FRAMES];
    size_t innermost = 0;
    for (size_t i = 0; i < count; i++) {
        owners[i] = owner_of(frames[i]);
        innermost = owners[i] > owners[innermost] ? i : innermost;
    }
    const Site *site = NULL;
    for (size_t i = count; i-- > innermost;) {
        if (owners[i] == owners[innermost] && owners[i] != OWNER_NATIVE) {
            const char *issuer = i == innermost ? issuer_of(frames, innermost) : NULL;
            Site frame = {.file = intern_string(interner, frames[i]->file),
                          .function = intern_string(interner, frames[i]->function),
                          .issuer = issuer,
                          .caller = site,
                          .line = frames[i]->line};
            site = intern_bytes(interner, &frame, sizeof frame);
        }
    }
    return site;
}

const Site *site_of_frames(SiteFinder *finder, Data frames) {
    const Frame *stack[MOST_FRAMES];
    size_t count = data_count(frames, DATA_LIST);
    count = MIN(count, MOST_FRAMES);
    if (!count) {
        return NULL;
    }
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        stack[i] = frame_of(finder, frames.items->items[i]);
        hash = (hash << 7 | hash >> 57) * 3 + stack[i]->hash;
    }
    size_t index = map_number(&finder->by_stack, hash);
    if (index == finder->sites.count) {
        vec_push(&finder->sites, make_site(finder->interner, stack, count));
    }
    return finder->sites.items[index];
}

void site_finder_free(SiteFinder *finder) {
    map_free(&finder->by_stack);
    vec_free(&finder->sites);
}
