#include "traces/op_names.h"

#include <ctype.h>
#include <string.h>

enum { NAME_LIMIT = 64 };

static int read_peer(const char *ends) {
    const char *arrow = ends + strspn(ends, "0123456789");
    if (!(starts_with(arrow, "->") || starts_with(arrow, "<-")) || !is_digit(arrow[2])) {
        return NONE;
    }
    long peer = strtol(arrow + 2, NULL, 10);
    return peer < WORLD_LIMIT ? (int)peer : NONE;
}

// The length of `name` without its underscores, if `letters` contains that; otherwise 0.
static size_t matching_length(const char *letters, const char *name) {
    char wanted[NAME_LIMIT];
    size_t count = 0;
    for (; *name && count < sizeof wanted - 1; name++) {
        if (*name != '_') {
            wanted[count++] = *name;
        }
    }
    wanted[count] = '\0';
    return strstr(letters, wanted) ? count : 0;
}

// The longest name wins, so that "reducescatter" is no "reduce".
static OpKind kind_spelt(const char *letters) {
    if (strstr(letters, "barrier")) { // As in "all_reduce_barrier".
        return OP_BARRIER;
    }
    OpKind best = OP_OTHER;
    size_t longest = matching_length(letters, "sendrecv"); // NCCL's kernel for whatever is made of messages.
    for (OpKind kind = 0; kind < OP_OTHER; kind++) {
        size_t length = matching_length(letters, op_info(kind)->name);
        if (length > longest) {
            best = kind;
            longest = length;
        }
    }
    return best;
}

OpName op_name_read(const char *name) {
    OpName result = {.on_host = starts_with(name, "gloo:"), .peer = NONE};
    char letters[NAME_LIMIT];
    size_t count = 0;
    const char *at = name;
    for (; *at && *at != ' ' && *at != '(' && at - name < (int)sizeof letters - 1; at++) {
        if (*at == ':') {
            count = 0;
        } else if (*at != '_') {
            letters[count++] = (char)tolower((unsigned char)*at);
        }
    }
    letters[count] = '\0';
    result.coalesced = strcmp(letters, "coalesced") == 0;
    result.kind = kind_spelt(letters);
    if (is_message(result.kind) && *at == ' ') {
        result.peer = read_peer(at + 1);
    }
    return result;
}
