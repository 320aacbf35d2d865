#include "models/costs/collectives.h"

#include <ctype.h>
#include <string.h>

OpKind costed_as(OpKind kind) {
    return is_routed(kind, ROUTING_RING_TWICE) ? OP_ALL_REDUCE : is_routed(kind, ROUTING_PAIR) ? OP_SEND : kind;
}

const char *collective_name(OpKind kind) {
    return kind == OP_ALL_TO_ALL ? "alltoall" : kind == OP_SEND ? "sendrecv" : op_info(kind)->name;
}

static Phrase letters_of(const char *name) {
    Phrase letters = {""};
    for (size_t count = 0; *name && count + 1 < sizeof letters.text; name++) {
        if (!strchr("_- ", *name)) {
            letters.text[count++] = (char)tolower((unsigned char)*name);
        }
    }
    return letters;
}

int collective_named(const char *name) {
    Phrase letters = letters_of(name);
    char *suffix = strstr(letters.text, "perf");
    if (suffix) {
        *suffix = '\0';
    }
    for (int kind = 0; kind < OP_OTHER; kind++) {
        if (strcmp(letters.text, letters_of(op_info(kind)->name).text) == 0 ||
            strcmp(letters.text, collective_name(kind)) == 0) {
            return kind;
        }
    }
    return NONE;
}

double bus_factor(OpKind kind, int ranks) {
    double others = (double)(ranks - 1) / ranks;
    return is_routed(kind, ROUTING_RING_TWICE) ? 2 * others : has_shares(kind) ? others : 1;
}
