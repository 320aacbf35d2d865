#include "traces/op_names.h"

#include <ctype.h>
#include <string.h>

static int read_peer(const char *ends) {
    const char *arrow = ends + strspn(ends, "0123456789");
    if (!(starts_with(arrow, "->") || starts_with(arrow, "<-")) || !is_digit(arrow[2])) {
        return NONE;
    }
    long peer = strtol(arrow + 2, NULL, 10);
    return peer < WORLD_LIMIT ? (int)peer : NONE;
}

OpName op_name_read(const char *name) {
    // The first that the name contains wins, so "reducescatter" stands before "reduce" and "scatter".
    static const struct {
        const char *letters;
        OpKind kind;
    } names[] = {{"barrier", OP_BARRIER},
                 {"reducescatter", OP_REDUCE_SCATTER},
                 {"allreduce", OP_ALL_REDUCE},
                 {"allgather", OP_ALL_GATHER},
                 {"alltoall", OP_ALL_TO_ALL},
                 {"sendrecv", OP_OTHER},
                 {"broadcast", OP_BROADCAST},
                 {"reduce", OP_REDUCE},
                 {"gather", OP_GATHER},
                 {"scatter", OP_SCATTER},
                 {"send", OP_SEND},
                 {"recv", OP_RECV}};
    OpName result = {.kind = OP_OTHER, .on_host = starts_with(name, "gloo:"), .peer = NONE};
    char letters[64];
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
    for (size_t i = COUNT_OF(names); i-- > 0;) {
        result.kind = strstr(letters, names[i].letters) ? names[i].kind : result.kind;
    }
    if (is_message(result.kind) && *at == ' ') {
        result.peer = read_peer(at + 1);
    }
    return result;
}
