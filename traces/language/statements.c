// The statements that do something, and what each of them takes.

#include "traces/language/options.h"
#include "traces/language/recorded/recorded.h"

typedef enum {
    TAKES_NOTHING,
    TAKES_TIME,
    TAKES_HANDLE,
    TAKES_EVENT,
    TAKES_STREAM,
    TAKES_MARK,
    TAKES_BUFFER,
    TAKES_THREAD,
    TAKES_OTHER_THREAD,
    TAKES_COUNT,
    TAKES_SIZE
} Argument;

typedef struct {
    const char *word;
    StatementKind kind;
    Argument argument;
    int options;
    int origins; // Where the word is known. A recording may still have no use for it.
    Activity activity;
} StatementForm;

#define RECORDED (FROM_DUMPS | FROM_PROFILES)
#define ANYWHERE (FROM_TEXT | RECORDED)

static const StatementForm FORMS[] = {
    {"compute", STMT_COMPUTE, TAKES_TIME, HAS(STREAM) | HAS(LABEL) | USES, ANYWHERE, ACTIVITY_COMPUTE},
    {"copy", STMT_COMPUTE, TAKES_TIME, HAS(STREAM) | HAS(LABEL) | USES, ANYWHERE, ACTIVITY_COPY},
    {"cpu", STMT_CPU, TAKES_TIME, HAS(LABEL) | USES, ANYWHERE, 0},
    {"wait", STMT_WAIT, TAKES_HANDLE, HAS(STREAM), ANYWHERE, 0},
    {"record", STMT_RECORD, TAKES_EVENT, HAS(STREAM), ANYWHERE, 0},
    {"wait_event", STMT_WAIT_EVENT, TAKES_EVENT, HAS(STREAM), ANYWHERE, 0},
    {"sync_event", STMT_SYNC_EVENT, TAKES_EVENT, 0, ANYWHERE, 0},
    {"wait_stream", STMT_WAIT_STREAM, TAKES_STREAM, HAS(STREAM), ANYWHERE, 0},
    {"sync", STMT_SYNC, TAKES_NOTHING, HAS(STREAM), ANYWHERE, 0},
    {"mark", STMT_MARK, TAKES_MARK, 0, ANYWHERE, 0},
    {"destroy", STMT_DESTROY, TAKES_NOTHING, HAS(GROUP), ANYWHERE, 0},
    {"exit", STMT_EXIT, TAKES_NOTHING, 0, ANYWHERE, 0},
    {"alloc", STMT_ALLOC, TAKES_BUFFER, HAS(STREAM), ANYWHERE, 0},
    {"free", STMT_FREE, TAKES_BUFFER, 0, ANYWHERE, 0},
    {"record_stream", STMT_RECORD_STREAM, TAKES_BUFFER, HAS(STREAM), ANYWHERE, 0},
    {"join", STMT_JOIN, TAKES_THREAD, 0, ANYWHERE, 0},
    {"lost", STMT_LOST, TAKES_COUNT, HAS(GROUP), FROM_DUMPS, 0},
    {"completed", STMT_COMPLETED, TAKES_COUNT, HAS(GROUP), FROM_DUMPS, 0},
    {"unknown_rest", STMT_UNKNOWN_REST, TAKES_NOTHING, 0, FROM_DUMPS, 0},
    {"cpu_compute", STMT_CPU, TAKES_TIME, HAS(LABEL), FROM_PROFILES, ACTIVITY_HOST_COMPUTE},
    {"transfer", STMT_COMPUTE, TAKES_TIME, HAS(STREAM) | HAS(LABEL), FROM_PROFILES, ACTIVITY_COMM},
    {"signal", STMT_SIGNAL, TAKES_OTHER_THREAD, 0, FROM_PROFILES, 0},
    {"await", STMT_AWAIT, TAKES_OTHER_THREAD, 0, FROM_PROFILES, 0},
    {"gradient_ready", STMT_GRADIENT_READY, TAKES_SIZE, HAS(STREAM) | HAS(DTYPE) | HAS(TIME), FROM_PROFILES, 0},
    {"gradient_needed", STMT_GRADIENT_NEEDED, TAKES_NOTHING, HAS(STREAM), FROM_PROFILES, 0},
};

// Only a recording can hold an operation that we do not know.
static int count_operations(const Parser *parser) {
    return in_recording(parser) ? OP_KIND_COUNT : OP_OTHER;
}

void offer_actions(const Parser *parser, Suggestion *suggestion) {
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        if (FORMS[i].origins & parser->schedule->origin) {
            suggestion_offer(suggestion, FORMS[i].word);
        }
    }
    for (int kind = 0; kind < count_operations(parser); kind++) {
        suggestion_offer(suggestion, op_info(kind)->name);
    }
}

int allowed_options(const Statement *statement) {
    OpKind kind = statement->operation.kind;
    if (statement->kind == STMT_BATCH || statement->kind == STMT_COMMUNICATE) {
        bool has_data = statement->kind == STMT_COMMUNICATE && (kind != OP_BARRIER || statement->formulas->observed);
        return PLACING | HAS(LABEL) | HAS(TIME) | (has_data ? HAS(DTYPE) | HAS(BUF) | USES : 0) |
               (has_data && op_info(kind)->reduces ? HAS(OP) : 0) | 1 << peer_option(statement);
    }
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        if (FORMS[i].kind == statement->kind) {
            return FORMS[i].options;
        }
    }
    return 0;
}

Statement begin_statement(Parser *parser, StatementKind kind, const Token *word, Formulas **formulas) {
    Arena *arena = &parser->schedule->arena;
    Statement statement = statement_of(kind, arena_copy(arena, &word->site, sizeof(Site)));
    statement.formulas = *formulas = arena_new(arena, Formulas, 1);
    (*formulas)->written = statement.operation.site;
    if (in_recording(parser)) {
        (*formulas)->observed = arena_copy(arena, &(Observed){.progress = NONE, .activity = NONE}, sizeof(Observed));
    }
    statement.operation.dtype = DTYPE_FLOAT32;
    int options = allowed_options(&statement);
    bool may_lack_stream = kind == STMT_SYNC || kind == STMT_GRADIENT_READY || kind == STMT_GRADIENT_NEEDED;
    statement.family = kind != STMT_DESTROY && (options & HAS(GROUP)) ? WORLD_FAMILY : NONE;
    statement.stream = !may_lack_stream && (options & HAS(STREAM)) ? MAIN_STREAM : NONE;
    statement.activity = kind == STMT_COMPUTE ? ACTIVITY_COMPUTE : ACTIVITY_NONE;
    return statement;
}

static bool take_named(Parser *parser, Names *names, const char *what, bool defines, Statement *statement) {
    Name *name = NULL;
    if (!take_mention(parser, names, what, defines, &name)) {
        return false;
    }
    statement->name = name->index;
    return true;
}

static bool take_argument(Parser *parser, Argument argument, Statement *statement, Formulas *formulas) {
    switch (argument) {
    case TAKES_TIME:
        return take_formula(parser, "a time such as 5ms", &formulas->time);
    case TAKES_HANDLE:
    case TAKES_EVENT:
        return take_event(parser, argument == TAKES_HANDLE, statement->kind == STMT_RECORD, &statement->name);
    case TAKES_STREAM:
        return take_stream(parser, false, &statement->name);
    case TAKES_MARK:
        return take_named(parser, &parser->marks, "a mark's name", true, statement);
    case TAKES_BUFFER:
        return take_named(parser, &parser->buffers, "a buffer's name", true, statement);
    case TAKES_THREAD:
        return take_named(parser, &parser->threads, "a thread's name", false, statement);
    case TAKES_OTHER_THREAD:
        return looking_at(parser, "main") ? advance(parser)
                                          : take_named(parser, &parser->threads, "a thread's name", false, statement);
    case TAKES_COUNT:
        return take_formula(parser, "a number of collectives", &formulas->amount);
    case TAKES_SIZE:
        return at_unknown(parser) ? advance(parser) : take_formula(parser, "a size such as 25MiB", &formulas->amount);
    default:
        return true;
    }
}

bool parse_action(Parser *parser, const Token *word, bool *known) {
    int kind = 0;
    while (kind < count_operations(parser) && !same_word(word->text, op_info(kind)->name)) {
        kind++;
    }
    const StatementForm *form = NULL;
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        form = same_word(word->text, FORMS[i].word) ? &FORMS[i] : form;
    }
    *known = form || kind < count_operations(parser);
    if (!*known) {
        return true;
    }
    if (form && !(form->origins & parser->schedule->origin)) {
        return refuse_for_origin(parser, &word->site, phrase("'%s'", form->word).text, form->origins);
    }
    if (parser->in_batch && !is_message(kind)) {
        return fail_at(parser->error, &word->site, "a batch holds only sends and receives");
    }
    Formulas *formulas = NULL;
    Statement statement = begin_statement(parser, form ? form->kind : STMT_COMMUNICATE, word, &formulas);
    if (form) {
        statement.activity = form->activity;
    } else {
        statement.operation.kind = kind;
    }
    bool sound = kind == OP_BARRIER || take_argument(parser, form ? form->argument : TAKES_SIZE, &statement, formulas);
    if (in_recording(parser) && !formulas->amount) {
        statement.operation.dtype = DTYPE_UNKNOWN;
    }
    sound = sound && parse_options(parser, word, &statement, formulas);
    parser->schedule->destroys |= statement.kind == STMT_DESTROY;
    vec_push(&parser->program, statement);
    return sound;
}
