#include "models/framework/builder.h"

static const char *issuer_for(Purpose purpose) {
    static const char *const issuers[FOR_RAISING + 1] = {[FOR_CONSTRUCTION] = "DDP's constructor",
                                                         [FOR_BUFFERS] = ISSUER_DDP_BUFFERS,
                                                         [FOR_REBUILDING] = "DDP's new buckets",
                                                         [FOR_GRADIENTS] = ISSUER_BACKWARD,
                                                         [FOR_JOIN] = "DDP's join()",
                                                         [FOR_SYNC_BN] = ISSUER_SYNC_BN,
                                                         [FOR_FSDP] = ISSUER_FSDP,
                                                         [FOR_TENSOR_PARALLELISM] = "tensor parallelism",
                                                         [FOR_EXPERTS] = "expert parallelism",
                                                         [FOR_PIPELINE] = "the pipeline's schedule"};
    return issuers[purpose];
}

void note_site_role(Builder *builder, const Site *site, Purpose purpose, const Layer *layer) {
    Framework *framework = builder->framework;
    if ((size_t)map_number(&framework->by_site, (uintptr_t)site) == framework->site_roles.count) {
        vec_push(&framework->site_roles, (SiteRole){purpose, builder->model, layer, builder->call, NULL});
    }
}

const Site *site_for(Builder *builder, Purpose purpose, const Layer *layer) {
    uint64_t call = key_of_pair((int)(builder->call - builder->framework->calls.items), (int)purpose);
    size_t index = map_number(&builder->by_purpose, hash_mix(call) + (uintptr_t)layer);
    if (index == builder->sites.count) {
        // A copy into a bucket goes wrong through what its layer says.
        Site site = *(layer && purpose == FOR_BUCKET_COPY ? layer->site : builder->statement->operation.site);
        site.issuer = issuer_for(purpose);
        vec_push(&builder->sites, arena_copy(&builder->schedule->arena, &site, sizeof site));
        note_site_role(builder, vec_last(&builder->sites), purpose, layer);
    }
    return builder->sites.items[index];
}

Statement *build_copy(Builder *builder, Statement statement) {
    if (builder->call && builder->program.count >= builder->parsed->count + EXPANSION_LIMIT) {
        build_fail(builder, builder->call->written,
                   "the models expand to more than %d statements, which is the limit; use fewer layers or "
                   "microbatches, and put repeated calls in a loop",
                   EXPANSION_LIMIT);
    }
    vec_push(&builder->program, statement);
    return &vec_last(&builder->program);
}

// Whatever edits the text sees the call in each of its statements.
Statement *build_statement(Builder *builder, StatementKind kind, const Site *site, Formulas **formulas) {
    const Formulas *call = builder->statement->formulas;
    Statement statement = statement_of(kind, site ? site : site_for(builder, FOR_COMPUTE, NULL));
    Formulas *own = arena_new(&builder->schedule->arena, Formulas, 1);
    *own = (Formulas){
        .written = call->written, .place = call->place, .end_line = call->end_line, .end_column = call->end_column};
    statement.formulas = own;
    statement.operation.dtype = DTYPE_FLOAT32;
    if (formulas) {
        *formulas = own;
    }
    return build_copy(builder, statement);
}

void build_compute(Builder *builder, const Expr *time, int stream, const char *label) {
    if (time) {
        Formulas *formulas = NULL;
        Statement *statement = build_statement(builder, STMT_COMPUTE, NULL, &formulas);
        statement->activity = ACTIVITY_COMPUTE;
        statement->stream = stream;
        statement->operation.label = label;
        formulas->time = time;
    }
}

void build_ordering(Builder *builder, StatementKind kind, int name, int stream) {
    Statement *statement = build_statement(builder, kind, NULL, NULL);
    statement->name = name;
    statement->stream = stream;
}

void build_sync(Builder *builder, int stream) {
    build_ordering(builder, STMT_SYNC, NONE, stream);
}

void build_store(Builder *builder, int store, const Expr *value) {
    Formulas *formulas = NULL;
    build_statement(builder, STMT_LET, NULL, &formulas)->name = store;
    formulas->amount = value;
}

void build_let(Builder *builder, int store, int64_t value) {
    build_store(builder, store, whole(builder, value));
}

void build_add(Builder *builder, int store, int64_t change) {
    build_store(builder, store, combined(builder, stored(builder, store), EXPR_ADD, whole(builder, change)));
}

Statement *build_open(Builder *builder, StatementKind kind, const Site *site, Formulas **formulas) {
    vec_push(&builder->open, (int)builder->program.count);
    Statement *statement = build_statement(builder, kind, site, formulas);
    if (kind == STMT_LOOP || kind == STMT_ANY_ORDER) {
        statement->name = builder->loops++;
        builder->schedule->loop_depth = MAX(builder->schedule->loop_depth, builder->loops);
    }
    return statement;
}

void build_if(Builder *builder, const Expr *condition) {
    Formulas *formulas = NULL;
    build_open(builder, STMT_IF, NULL, &formulas);
    formulas->amount = condition;
}

void build_repeat(Builder *builder, const Expr *count) {
    Formulas *formulas = NULL;
    build_open(builder, STMT_LOOP, NULL, &formulas);
    formulas->last = count;
}

static void close_with(Builder *builder, StatementKind kind) {
    int at = vec_pop(&builder->open);
    Statement *opener = &builder->program.items[at];
    Statement closer = statement_of(kind, opener->operation.site);
    closer.name = opener->name;
    closer.jump = kind == STMT_END_DO ? vec_last(&builder->open) : at;
    opener->jump = (int)builder->program.count;
    build_copy(builder, closer);
}

void build_else(Builder *builder) {
    close_with(builder, STMT_ELSE);
    vec_push(&builder->open, (int)builder->program.count - 1);
}

void build_end(Builder *builder) {
    StatementKind opener = builder->program.items[vec_last(&builder->open)].kind;
    builder->loops -= opener == STMT_LOOP || opener == STMT_ANY_ORDER;
    close_with(builder, opener == STMT_LOOP ? STMT_END_LOOP : opener == STMT_DO ? STMT_END_DO : STMT_END);
}

void build_trouble(Builder *builder, Trouble trouble) {
    Framework *framework = builder->framework;
    trouble.model = builder->model;
    framework->trouble_store = store_named(builder, build_text(builder, "the rank's trouble"));
    build_let(builder, framework->trouble_store, 1 + (int64_t)vec_push(&framework->troubles, trouble));
}

void build_raise(Builder *builder) {
    build_statement(builder, STMT_EXIT, site_for(builder, FOR_RAISING, NULL), NULL);
}
