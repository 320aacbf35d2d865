// The text of a collective or a message.
#include <string.h>

#include "traces/printer/printer.h"

static int peer_number(PeerStyle style, int rank, int peer, int world) {
    if (style == PEERS_ABSOLUTE) {
        return peer;
    }
    return style == PEERS_RELATIVE ? peer - rank : steps_around(rank, peer, world);
}

void choose_peer_style(Printer *printer) {
    const Schedule *schedule = printer->schedule;
    Map forms[PEER_STYLE_COUNT] = {{0}};
    for (size_t thread = 0; thread < schedule->threads.count; thread++) {
        int rank = schedule->threads.items[thread].rank;
        const Program *program = &schedule->programs.items[thread];
        for (int i = 0; i < program->count; i++) {
            const Statement *statement = &program->statements[i];
            if (statement->kind != STMT_COMMUNICATE || !is_message(statement->operation.kind)) {
                continue;
            }
            int group = schedule_membership(schedule, statement->family, rank).group;
            int peer = recorded_operation(statement, &schedule->groups.items[group], rank).peer;
            for (PeerStyle style = 0; peer != NONE && style < PEER_STYLE_COUNT; style++) {
                int number = peer_number(style, rank, peer, schedule->world);
                map_put(&forms[style], key_of_pair(statement->operation.kind, number), 0);
            }
        }
    }
    for (PeerStyle style = 0; style < PEER_STYLE_COUNT; style++) {
        printer->peers = forms[style].count < forms[printer->peers].count ? style : printer->peers;
    }
    for (PeerStyle style = 0; style < PEER_STYLE_COUNT; style++) {
        map_free(&forms[style]);
    }
}

Operation plain_operation(const Printer *printer, Operation operation, int group) {
    const Group *members = &printer->schedule->groups.items[group];
    operation.kind = operation.kind == OP_OTHER ? OP_ALL_REDUCE : operation.kind;
    operation.bytes = MAX(operation.bytes, 0);
    operation.dtype = operation.dtype == DTYPE_UNKNOWN ? DTYPE_FLOAT32 : operation.dtype;
    for (int i = 0; has_root(operation.kind) && operation.peer == NONE && i < members->size; i++) {
        operation.peer = printer->schedule->recorded[members->members[i]].path ? members->members[i] : NONE;
    }
    return operation;
}

// Groups that share a name usually have their first members as roots.
static void add_root(Printer *printer, int root, int index) {
    const Group *group = &printer->schedule->groups.items[index];
    bool first = printer->shares_name[index] && root == group->members[0];
    int spacing = group->size > 1 ? group->members[1] - root : 1;
    for (int i = 0; first && i < group->size; i++) {
        first = group->members[i] == root + i * spacing;
    }
    if (first && spacing == 1 && root % group->size == 0) {
        text_add(&printer->line, " root=(rank - rank %% %d)", group->size);
    } else if (first && root < spacing) {
        text_add(&printer->line, " root=(rank %% %d)", spacing);
    } else {
        text_add(&printer->line, " root=%d", root);
    }
}

static void add_peer(Printer *printer, const Operation *operation, int rank) {
    Text *line = &printer->line;
    text_add(line, " %s=", operation->kind == OP_SEND ? "to" : "from");
    int number = peer_number(printer->peers, rank, operation->peer, printer->schedule->world);
    if (operation->peer == NONE) {
        text_add(line, "unknown");
    } else if (printer->peers == PEERS_ABSOLUTE) {
        text_add(line, "%d", number);
    } else if (printer->peers == PEERS_RELATIVE) {
        text_add(line, "(rank %c %d)", number < 0 ? '-' : '+', abs(number));
    } else {
        text_add(line, "%s", peer_around(rank, operation->peer, printer->schedule->world).text);
    }
}

void add_operation(Printer *printer, const Operation *operation, int group, int rank) {
    Text *line = &printer->line;
    bool barrier = operation->kind == OP_BARRIER;
    bool sized = operation->bytes != SIZE_UNKNOWN;
    text_add(line, "%s", op_info(operation->kind)->name);
    if (!barrier) {
        text_add(line, " %s", sized ? exact_size(operation->bytes).text : "unknown");
    } else if (!printer->plain && operation->bytes > 0) {
        text_add(line, " size=%s", exact_size(operation->bytes).text);
    }
    if (is_message(operation->kind)) {
        add_peer(printer, operation, rank);
    } else if (operation->peer != NONE && has_root(operation->kind)) {
        add_root(printer, operation->peer, group);
    }
    sized = barrier ? operation->bytes > 0 : sized;
    if (operation->dtype != (sized ? DTYPE_FLOAT32 : DTYPE_UNKNOWN) && !(barrier && printer->plain)) {
        text_add(line, " dtype=%s", dtype_info(operation->dtype)->name);
    }
    add_reduce_op_and_label(line, operation);
}

void add_group_option(Printer *printer, int group) {
    if (strcmp(printer->group_names[group], "world") != 0) {
        text_add(&printer->line, " group=%s", printer->group_names[group]);
    }
}
