// Collectives and messages as statements.
#include <string.h>

#include "models/framework/builder.h"

int reduce_op_named(const char *name) {
    int reduce = REDUCE_SUM;
    while (strcmp(reduce_op_name(reduce), name) != 0) {
        reduce++;
    }
    return reduce;
}

// Gloo works on the host, which must first have the data.
static void await_data(Builder *builder, const Transfer *transfer) {
    if (group_facts(builder, transfer->family)->on_host) {
        build_sync(builder, transfer->stream);
    }
}

static void place(Builder *builder, Statement *statement, const Transfer *transfer) {
    statement->family = transfer->family;
    statement->stream = transfer->stream;
    statement->name = transfer->handle ? handle_named(builder, transfer->handle) : NONE;
}

static void build_operation(Builder *builder, const Transfer *transfer) {
    Formulas *formulas = NULL;
    const Site *site = site_for(builder, transfer->purpose, transfer->layer);
    Statement *statement = build_statement(builder, STMT_COMMUNICATE, site, &formulas);
    place(builder, statement, transfer);
    statement->operation.kind = transfer->kind;
    statement->operation.dtype = transfer->dtype ? transfer->dtype : DTYPE_FLOAT32;
    statement->operation.reduce = transfer->reduce;
    statement->operation.label = transfer->label;
    formulas->amount = transfer->bytes;
    formulas->peer = transfer->peer;
    formulas->uses = transfer->use;
    formulas->use_count = transfer->use != NULL;
}

void build_transfer(Builder *builder, Transfer transfer) {
    await_data(builder, &transfer);
    Statement outline = statement_of(STMT_COMMUNICATE, site_for(builder, transfer.purpose, transfer.layer));
    outline.operation.kind = transfer.kind;
    outline.family = transfer.family;
    outline.formulas = builder->statement->formulas;
    build_debug_check(builder, &outline);
    build_operation(builder, &transfer);
}

void build_batch(Builder *builder, const Transfer *messages, int count) {
    await_data(builder, messages);
    place(builder, build_open(builder, STMT_BATCH, site_for(builder, messages->purpose, NULL), NULL), messages);
    for (int i = 0; i < count; i++) {
        Transfer part = messages[i];
        part.handle = NULL;
        build_operation(builder, &part);
    }
    build_end(builder);
}
