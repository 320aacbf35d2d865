// The statements that do something, and their options.
#include <string.h>
#include <strings.h>

#include "traces/language/recorded/recorded.h"

typedef enum {
    OPTION_STREAM,
    OPTION_GROUP,
    OPTION_ASYNC,
    OPTION_DTYPE,
    OPTION_OP,
    OPTION_LABEL,
    OPTION_TIME,
    OPTION_ROOT,
    OPTION_TO,
    OPTION_FROM,
    OPTION_READS,
    OPTION_WRITES,
    OPTION_BUF,
    OPTION_COUNT
} Option;

static const char *const OPTION_NAMES[OPTION_COUNT] = {"stream", "group", "async", "dtype", "op",     "label", "time",
                                                       "root",   "to",    "from",  "reads", "writes", "buf"};

#define HAS(option) (1 << OPTION_##option)
#define PLACING (HAS(STREAM) | HAS(GROUP) | HAS(ASYNC))

#define USES (HAS(READS) | HAS(WRITES))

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
} Action;

#define RECORDED (FROM_DUMPS | FROM_PROFILES)
#define ANYWHERE (FROM_TEXT | RECORDED)

static const Action ACTIONS[] = {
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

static bool in_recording(const Parser *parser) {
    return parser->schedule->origin != FROM_TEXT;
}

// Only a recording can hold an operation that we do not know.
static int count_operations(const Parser *parser) {
    return in_recording(parser) ? OP_KIND_COUNT : OP_OTHER;
}

// A recording can leave a size, a dtype or a peer open.
static bool at_unknown(const Parser *parser) {
    return in_recording(parser) && looking_at(parser, "unknown");
}

void offer_actions(const Parser *parser, Suggestion *suggestion) {
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++) {
        if (ACTIONS[i].origins & parser->schedule->origin) {
            suggestion_offer(suggestion, ACTIONS[i].word);
        }
    }
    for (int kind = 0; kind < count_operations(parser); kind++) {
        suggestion_offer(suggestion, op_info(kind)->name);
    }
}

// The option that names the root or the peer, or OPTION_COUNT.
static Option peer_option(const Statement *statement) {
    OpKind kind = statement->operation.kind;
    if (statement->kind != STMT_COMMUNICATE || needs_everyone(kind) || kind == OP_OTHER) {
        return OPTION_COUNT;
    }
    if (is_message(kind)) {
        return kind == OP_SEND ? OPTION_TO : OPTION_FROM;
    }
    return OPTION_ROOT;
}

static int allowed_options(const Statement *statement) {
    OpKind kind = statement->operation.kind;
    if (statement->kind == STMT_BATCH || statement->kind == STMT_COMMUNICATE) {
        bool has_data = statement->kind == STMT_COMMUNICATE && (kind != OP_BARRIER || statement->formulas->observed);
        return PLACING | HAS(LABEL) | HAS(TIME) | (has_data ? HAS(DTYPE) | HAS(BUF) | USES : 0) |
               (has_data && op_info(kind)->reduces ? HAS(OP) : 0) | 1 << peer_option(statement);
    }
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++) {
        if (ACTIONS[i].kind == statement->kind) {
            return ACTIONS[i].options;
        }
    }
    return 0;
}

bool take_mention(Parser *parser, Names *names, const char *what, bool defines, Name **name) {
    if (parser->token.kind != TOKEN_NAME && parser->token.kind != TOKEN_NUMBER) {
        expected(parser, what);
        return false;
    }
    *name = name_mention(parser, names, &parser->token);
    (*name)->defined |= defines;
    return advance(parser);
}

bool take_stream(Parser *parser, bool defines, int32_t *stream) {
    Name *name = NULL;
    if (!take_mention(parser, &parser->streams, "a stream's name", defines, &name)) {
        return false;
    }
    *stream = name->index;
    return true;
}

// Events and handles are numbered together, since the engine knows only events.
static bool take_event(Parser *parser, bool is_handle, bool defines, int32_t *event) {
    Names *names = is_handle ? &parser->handles : &parser->events;
    size_t known = names->names.count;
    Name *name = NULL;
    if (!take_mention(parser, names, is_handle ? "a handle's name" : "an event's name", defines, &name)) {
        return false;
    }
    if (names->names.count > known) {
        name->index = parser->event_count;
        parser->event_count += is_handle ? HANDLE_EVENTS : 1;
    }
    *event = name->index;
    return true;
}

bool take_group(Parser *parser, int32_t *family) {
    Token token;
    if (!take_name(parser, "a group's name", &token)) {
        return false;
    }
    const Name *name = name_find(parser, &parser->groups, token.text);
    if (!name) {
        Suggestion suggestion = suggestion_for(token.text);
        names_offer(&parser->groups, &suggestion);
        return fail_at(parser->error, &token.site, "no group '%s' is declared above%s", token.text,
                       suggestion_text(&suggestion).text);
    }
    *family = name->index;
    return true;
}

bool take_dtype(Parser *parser, uint8_t *dtype) {
    Token token;
    bool unknown = at_unknown(parser);
    if (!take_name(parser, "a dtype such as float32", &token)) {
        return false;
    }
    *dtype = dtype_named(token.text);
    if (*dtype != DTYPE_UNKNOWN || unknown) {
        return true;
    }
    Suggestion suggestion = suggestion_for(token.text);
    for (int known = DTYPE_FLOAT32; dtype_info(known); known++) {
        suggestion_offer(&suggestion, dtype_info(known)->name);
    }
    return fail_at(parser->error, &token.site, "there is no dtype '%s'%s", token.text,
                   suggestion_text(&suggestion).text);
}

static bool take_reduce_op(Parser *parser, uint8_t *reduce) {
    Token token;
    if (!take_name(parser, "a reduce op such as sum", &token)) {
        return false;
    }
    const char *name = strcasecmp(token.text, "prod") == 0 ? "product" : token.text;
    Suggestion suggestion = suggestion_for(name);
    for (*reduce = 0; reduce_op_name(*reduce); ++*reduce) {
        if (strcasecmp(name, reduce_op_name(*reduce)) == 0) {
            return true;
        }
        suggestion_offer(&suggestion, reduce_op_name(*reduce));
    }
    return fail_at(parser->error, &token.site, "there is no reduce op '%s'%s", name, suggestion_text(&suggestion).text);
}

static bool take_label(Parser *parser, const char **label) {
    if (parser->token.kind != TOKEN_STRING && parser->token.kind != TOKEN_NAME && parser->token.kind != TOKEN_NUMBER) {
        return expected(parser, "a label in quotes");
    }
    *label = intern_string(&parser->schedule->interner, parser->token.text);
    return advance(parser);
}

// NAME or NAME[FIRST:END].
static bool take_use(Parser *parser, BufferFormula *use) {
    Name *name = NULL;
    if (!take_mention(parser, &parser->buffers, "a buffer's name", true, &name)) {
        return false;
    }
    use->buffer = name->index;
    if (!looking_at(parser, "[")) {
        return true;
    }
    use->first = advance(parser) ? parse_bound(parser) : NULL;
    use->end = use->first && expect(parser, ":") ? parse_bound(parser) : NULL;
    return use->end && expect(parser, "]");
}

static bool take_uses(Parser *parser, bool writes, Formulas *formulas) {
    VEC(BufferFormula) uses = {0};
    for (int i = 0; i < formulas->use_count; i++) {
        vec_push(&uses, formulas->uses[i]);
    }
    bool sound = true;
    for (bool more = true; sound && more;) {
        vec_push(&uses, (BufferFormula){.writes = writes});
        sound = take_use(parser, &vec_last(&uses));
        more = sound && looking_at(parser, ",");
        sound = sound && (!more || advance(parser));
    }
    formulas->uses = arena_copy(&parser->schedule->arena, uses.items, uses.count * sizeof(BufferFormula));
    formulas->use_count = (int)uses.count;
    vec_free(&uses);
    return sound;
}

static bool take_option_value(Parser *parser, Option option, Statement *statement, Formulas *formulas) {
    switch (option) {
    case OPTION_READS:
    case OPTION_WRITES:
        return take_uses(parser, option == OPTION_WRITES, formulas);
    case OPTION_BUF:
        return take_uses(parser, statement->operation.kind != OP_SEND, formulas);
    case OPTION_STREAM:
        return take_stream(parser, statement->kind != STMT_SYNC && statement->kind != STMT_RECORD, &statement->stream);
    case OPTION_GROUP:
        return take_group(parser, &statement->family);
    case OPTION_ASYNC:
        return take_event(parser, true, true, &statement->name);
    case OPTION_DTYPE:
        return take_dtype(parser, &statement->operation.dtype);
    case OPTION_OP:
        return take_reduce_op(parser, &statement->operation.reduce);
    case OPTION_LABEL:
        return take_label(parser, &statement->operation.label);
    case OPTION_TIME:
        formulas->time = parse_argument(parser);
        return formulas->time != NULL;
    default:
        if (at_unknown(parser)) {
            formulas->observed->peer_unknown = true;
            return advance(parser);
        }
        formulas->peer = parse_argument(parser);
        return formulas->peer != NULL;
    }
}

static bool refuse_option(Parser *parser, const Token *word, const Statement *statement) {
    const Token *key = &parser->token;
    Suggestion suggestion = suggestion_for(key->text);
    Text known = {0};
    for (int option = 0; option < OPTION_COUNT; option++) {
        if (allowed_options(statement) & 1 << option) {
            suggestion_offer(&suggestion, OPTION_NAMES[option]);
            text_add(&known, "%s %s=", known.count ? "" : "; it takes", OPTION_NAMES[option]);
        }
    }
    error_set_at(parser->error, &key->site, "'%s' has no option '%s'%s", word->text, key->text,
                 suggestion.best ? suggestion_text(&suggestion).text : text_string(&known));
    vec_free(&known);
    return false;
}

// One that is not in this file's table, or that the statement does not take.
static bool parse_other_option(Parser *parser, const Token *word, Statement *statement, Formulas *formulas) {
    bool known = false;
    if (at_place_option(parser)) {
        return parse_place(parser, &formulas->place);
    }
    return parse_observation(parser, statement, formulas, &known) && (known || refuse_option(parser, word, statement));
}

bool parse_options(Parser *parser, const Token *word, Statement *statement, Formulas *formulas) {
    int given = 0;
    while (parser->token.kind == TOKEN_NAME) {
        Site site = parser->token.site;
        int option = 0;
        while (option < OPTION_COUNT && !looking_at(parser, OPTION_NAMES[option])) {
            option++;
        }
        if (option == OPTION_COUNT || !(allowed_options(statement) & 1 << option)) {
            if (!parse_other_option(parser, word, statement, formulas)) {
                return false;
            }
            continue;
        }
        if (given & 1 << option) {
            return fail_at(parser->error, &site, "'%s=' is given twice", OPTION_NAMES[option]);
        }
        if (parser->in_batch && (PLACING & 1 << option)) {
            return fail_at(parser->error, &site, "'%s=' goes on the batch, not on its parts", OPTION_NAMES[option]);
        }
        given |= 1 << option;
        if (!advance(parser) || !expect(parser, "=") || !take_option_value(parser, option, statement, formulas)) {
            return false;
        }
    }
    Option needed = peer_option(statement);
    bool excused = formulas->observed && (needed == OPTION_ROOT || formulas->observed->peer_unknown);
    if (needed != OPTION_COUNT && !formulas->peer && !excused) {
        return expected(parser, phrase("%s=RANK", OPTION_NAMES[needed]).text);
    }
    return true;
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

// An option where the argument should be would otherwise be reported as an unknown name.
bool take_formula(Parser *parser, const char *what, const Expr **formula) {
    const Token *token = &parser->token;
    if (at_statement_end(parser) || (token->kind == TOKEN_NAME && token->end[strspn(token->end, " \t")] == '=')) {
        return expected(parser, what);
    }
    *formula = parse_argument(parser);
    return *formula != NULL;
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
    while (kind < count_operations(parser) && strcasecmp(word->text, op_info(kind)->name) != 0) {
        kind++;
    }
    const Action *action = NULL;
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++) {
        action = strcasecmp(word->text, ACTIONS[i].word) == 0 ? &ACTIONS[i] : action;
    }
    *known = action || kind < count_operations(parser);
    if (!*known) {
        return true;
    }
    if (action && !(action->origins & parser->schedule->origin)) {
        return refuse_for_origin(parser, &word->site, phrase("'%s'", action->word).text, action->origins);
    }
    if (parser->in_batch && !is_message(kind)) {
        return fail_at(parser->error, &word->site, "a batch holds only sends and receives");
    }
    Formulas *formulas = NULL;
    Statement statement = begin_statement(parser, action ? action->kind : STMT_COMMUNICATE, word, &formulas);
    statement.operation.kind = action ? OP_ALL_REDUCE : kind;
    statement.activity = action ? action->activity : ACTIVITY_NONE;
    bool sound =
        kind == OP_BARRIER || take_argument(parser, action ? action->argument : TAKES_SIZE, &statement, formulas);
    if (in_recording(parser) && !formulas->amount) {
        statement.operation.dtype = DTYPE_UNKNOWN;
    }
    sound = sound && parse_options(parser, word, &statement, formulas);
    parser->schedule->destroys |= statement.kind == STMT_DESTROY;
    vec_push(&parser->program, statement);
    return sound;
}
