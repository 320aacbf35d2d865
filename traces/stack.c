#include "traces/stack.h"

#include <string.h>

// From the least to the most likely to be the user's own.
typedef enum { OWNER_NATIVE, OWNER_TORCH, OWNER_LIBRARY, OWNER_USER } Owner;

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
        {"algorithms/join.py", "", ISSUER_JOIN},
        {"distributed/checkpoint/", "", "distributed checkpointing"},
        {"/fsdp/", "", ISSUER_FSDP},
        {"nn/modules/_functions.py", "", ISSUER_SYNC_BN},
        {"distributed/pipelining/", "", "the pipeline schedule"},
        {"distributed/tensor/", "", "DTensor"},
        {"distributed_c10d.py", "_object", "an object collective"},
        {"parallel/distributed.py", "forward", "DDP's forward"},
        {"torch/utils/data/", "", "the data loader"},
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

const Site *site_of_stack(Interner *interner, const Frame *const *frames, size_t count) {
    Owner owners[MOST_FRAMES];
    count = MIN(count, MOST_FRAMES);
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

bool is_python_itself(const Frame *frame) {
    return owner_of(frame) == OWNER_TORCH && !is_torch_file(frame->file);
}

// The first frame, from the inside, at which two stacks part.
static void part_stacks(const Site **a, const Site **b) {
    while ((*a)->caller && (*b)->caller && is_same_line(*a, *b)) {
        *a = (*a)->caller;
        *b = (*b)->caller;
    }
}

void callers_add(Callers *callers, int rank, const Site *site) {
    int side = callers->sites[0] && site != callers->sites[0];
    // Join stands in for a rank's calls from elsewhere, by design.
    bool stands_in = site && site->issuer && strcmp(site->issuer, ISSUER_JOIN) == 0;
    if (site && !stands_in && (!callers->sites[side] || callers->sites[side] == site)) {
        callers->sites[side] = site;
        vec_push(&callers->ranks[side], rank);
    }
}

const char *callers_hint(Callers *callers, int64_t number, const char *group, Arena *arena) {
    const Site **sites = callers->sites;
    Ranks *ranks = callers->ranks;
    const char *hint = NULL;
    if (sites[1]) {
        part_stacks(&sites[0], &sites[1]);
    }
    if (sites[1] && !is_same_line(sites[0], sites[1])) {
        int few = ranks[1].count <= ranks[0].count;
        ranks_tidy(&ranks[0]);
        ranks_tidy(&ranks[1]);
        hint = arena_format(arena,
                            "At collective #%lld on group %s, %s came from %.120s:%d and %s from %.120s:%d. Correct "
                            "programs do that too; if these are different tensors, their data was mixed up.",
                            (long long)number, group, ranks_phrase(&ranks[few]).text, base_name(sites[few]->file),
                            sites[few]->line, ranks_phrase(&ranks[!few]).text, base_name(sites[!few]->file),
                            sites[!few]->line);
    }
    vec_free(&ranks[0]);
    vec_free(&ranks[1]);
    return hint;
}
