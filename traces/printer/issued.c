#include "traces/printer/issued.h"

#include <ctype.h>

#include "models/execution/cursor.h"
#include "traces/printer/fold.h"
#include "traces/printer/words.h"

enum { LINE_LIMIT = 10 * 1000 * 1000 };

static const char HEADING[] =
    "# The collectives and messages that the ranks issue, with every choice going its usual way.\n"
    "# Compute, streams and host syncs are left out.\n";

typedef struct {
    const Schedule *schedule;
    Execution execution;
    Folder folder;
    Text line;
    IntVec items; // Of the present rank.
    int64_t lines;
    Error *error;
} Lister;

// The names that models make up hold dots and spaces.
static void add_name(Text *text, const char *name) {
    for (; *name; name++) {
        bool plain = isalnum((unsigned char)*name) || (unsigned char)*name > 127;
        text_add(text, "%c", plain ? *name : '_');
    }
}

static int end_line(Lister *lister) {
    int item = folder_line(&lister->folder, lister->line.items);
    lister->line.count = 0;
    lister->lines++;
    return item;
}

static void add_operation(Text *line, const Operation *operation, int rank) {
    text_add(line, "%s", op_info(operation->kind)->name);
    if (operation->kind != OP_BARRIER) {
        text_add(line, " %s", exact_size(operation->bytes).text);
    }
    if (is_message(operation->kind)) {
        text_add(line, " %s=(rank %c %d)", operation->kind == OP_SEND ? "to" : "from",
                 operation->peer < rank ? '-' : '+', abs(operation->peer - rank));
    } else if (operation->peer != NONE) {
        text_add(line, " root=%d", operation->peer);
    }
    if (operation->dtype != DTYPE_FLOAT32) {
        text_add(line, " dtype=%s", dtype_info(operation->dtype)->name);
    }
    add_reduce_op_and_label(line, operation);
}

static void add_placing(Lister *lister, const Statement *statement) {
    if (statement->family != WORLD_FAMILY) {
        text_add(&lister->line, " group=");
        add_name(&lister->line, lister->schedule->families.items[statement->family].name);
    }
    if (statement->name != NONE) {
        text_add(&lister->line, " async=");
        add_name(&lister->line, lister->schedule->events.items[statement->name]);
    }
}

static void list_communication(Lister *lister, const Statement *statement, const Primitive *primitive, int rank) {
    if (statement->kind == STMT_COMMUNICATE) {
        add_operation(&lister->line, &primitive->parts->operation, rank);
        add_placing(lister, statement);
        vec_push(&lister->items, end_line(lister));
        return;
    }
    IntVec parts = {0};
    for (int i = 0; i < primitive->part_count; i++) {
        add_operation(&lister->line, &primitive->parts[i].operation, rank);
        vec_push(&parts, end_line(lister));
    }
    text_add(&lister->line, "batch");
    add_placing(lister, statement);
    vec_push(&lister->items, folder_block(&lister->folder, lister->line.items, &parts));
    lister->line.count = 0;
    vec_free(&parts);
}

static bool list_thread(Lister *lister, int thread) {
    const Cursor *cursor = &lister->execution.cursors[thread];
    for (Primitive primitive; lister->execution.workload.next(&lister->execution, thread, &primitive, lister->error);) {
        if (primitive.kind == PRIM_END) {
            return true;
        }
        const Statement *statement = &cursor->program.statements[MIN(cursor->place.at, cursor->program.count - 1)];
        if (primitive.kind == PRIM_COMMUNICATE) {
            list_communication(lister, statement, &primitive, cursor->scope.rank);
        } else if (statement->kind == STMT_WAIT && primitive.event != NONE) {
            text_add(&lister->line, "wait ");
            add_name(&lister->line, lister->schedule->events.items[statement->name]);
            vec_push(&lister->items, end_line(lister));
        } else if (primitive.kind == PRIM_START && !list_thread(lister, primitive.event)) {
            return false;
        }
        if (lister->lines > LINE_LIMIT) {
            return fail(lister->error, NULL,
                        "the ranks issue more than %d operations, which is the limit for a listing", LINE_LIMIT);
        }
    }
    return false;
}

static void add_groups(const Schedule *schedule, Text *text) {
    bool on_gloo = schedule->groups.items[0].on_host;
    text_add(text, "%s", on_gloo ? "set backend=gloo\n" : "");
    for (size_t family = WORLD_FAMILY + 1; family < schedule->families.count; family++) {
        for (int rank = 0; rank < schedule->world; rank++) {
            Membership own = schedule_membership(schedule, (int)family, rank);
            if (own.group == NONE || own.member) {
                continue;
            }
            const Group *group = &schedule->groups.items[own.group];
            text_add(text, "group ");
            add_name(text, schedule->families.items[family].name);
            text_add(text, " = ");
            add_rank_list(text, group->members, group->size);
            text_add(text, "%s name=", group->on_host == on_gloo ? "" : on_gloo ? " backend=nccl" : " backend=gloo");
            add_quoted(text, group->name);
            text_add(text, "\n");
        }
    }
}

bool print_issued(const Schedule *schedule, Text *text, Error *error) {
    const Witness usual = {.resolution = PERMISSIVE};
    Lister lister = {.schedule = schedule, .error = error};
    execution_init(&lister.execution, schedule, conditions_of(&usual));
    folder_init(&lister.folder);
    bool sound = true;
    for (int rank = 0; sound && rank < schedule->world; rank++) {
        lister.items.count = 0;
        sound = list_thread(&lister, rank * (int)(schedule->threads.count / schedule->world));
        folder_add_rank(&lister.folder, rank, &lister.items);
    }
    if (sound) {
        text_add(text, "%sworld %d\n", HEADING, schedule->world);
        add_groups(schedule, text);
        text_add(text, "\n");
        folder_print(&lister.folder, text);
    }
    folder_free(&lister.folder);
    execution_free(&lister.execution);
    vec_free(&lister.line);
    vec_free(&lister.items);
    return sound;
}
