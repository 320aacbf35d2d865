#include "models/cursor.h"

static bool enter_loop(Cursor *cursor, const Statement *statement, int *at, Error *error) {
    const Formulas *formulas = statement->formulas;
    Loop *loop = &cursor->loops[statement->name];
    Loop bounds = {.value = 1};
    if ((formulas->amount && !expr_whole(formulas->amount, &cursor->scope, &bounds.value, error)) ||
        !expr_whole(formulas->last, &cursor->scope, &bounds.last, error)) {
        return false;
    }
    if (!formulas->amount && bounds.last < 0) {
        return fail_at(error, &formulas->last->site, "this count is negative on rank %d", cursor->scope.rank);
    }
    *loop = bounds;
    *at = 1 + (loop->value <= loop->last ? *at : statement->jump);
    return true;
}

bool cursor_steer(Execution *execution, Cursor *cursor, int *at, Error *error) {
    const Statement *statement = &cursor->program.statements[*at];
    if (++execution->executed > STATEMENT_LIMIT) {
        return fail_at(error, statement->operation.site,
                       "the ranks execute more than %lld statements, which is the limit", (long long)STATEMENT_LIMIT);
    }
    bool taken = false;
    switch (statement->kind) {
    case STMT_IF:
        if (!expr_truth(statement->formulas->amount, &cursor->scope, &taken, error)) {
            return false;
        }
        *at = 1 + (taken ? *at : statement->jump);
        break;
    case STMT_ELSE:
        *at = 1 + statement->jump;
        break;
    case STMT_LOOP:
        return enter_loop(cursor, statement, at, error);
    case STMT_END_LOOP:
        taken = cursor->loops[statement->name].value < cursor->loops[statement->name].last;
        cursor->loops[statement->name].value += taken;
        *at = 1 + (taken ? statement->jump : *at);
        break;
    case STMT_END:
        ++*at;
        break;
    default:
        break;
    }
    return true;
}

static double draw_fraction(const Draws *draws, Cursor *cursor, ScaleKind scale) {
    if (draws->extremes) {
        bool odd = draws->has_odd && (cursor->scope.rank & draws->odd_mask) == draws->odd_bits &&
                   (scale == SCALE_CPU || !draws->odd_on_host_only);
        return draws->slow != odd;
    }
    // A hash of the place, so that no draw depends on the order in which ranks run.
    uint64_t bits = hash_mix(hash_mix(hash_mix(draws->seed + 1) + (uint64_t)cursor->scope.rank) + ++cursor->draws);
    return (double)(bits >> 11) * 0x1p-53;
}

bool cursor_duration(Execution *execution, Cursor *cursor, const Statement *statement, ScaleKind scale, Time otherwise,
                     Time *duration, Error *error) {
    Value time = {.whole = statement->duration == NONE ? otherwise : statement->duration};
    if (statement->formulas && statement->formulas->time &&
        !expr_time(statement->formulas->time, &cursor->scope, &time, error)) {
        return false;
    }
    if (time.spread) {
        time.whole =
            time_add(time.whole, time_scale(time.spread, draw_fraction(&execution->conditions.draws, cursor, scale)));
    }
    *duration = time_scale(time.whole, cursor->scales[scale]);
    return true;
}

StageResult cursor_mark(const Execution *execution, const Cursor *cursor, int mark, Primitive *primitive) {
    const Probe *probe = &execution->conditions.probe;
    primitive->kind = PRIM_MARK;
    primitive->event = mark;
    primitive->duration = mark == probe->slow_mark && cursor->scope.rank == probe->rank;
    return yield_if(probe->active && (primitive->duration || mark == probe->watched_mark));
}

bool cursor_membership(const Execution *execution, const Cursor *cursor, const Statement *statement,
                       Membership *membership, Error *error) {
    const char *name = execution->schedule->families.items[statement->family].name;
    int rank = cursor->scope.rank;
    *membership = schedule_membership(execution->schedule, statement->family, rank);
    if (membership->group == NONE) {
        return fail_at(error, statement->operation.site,
                       "rank %d is not in group '%s'; put this under an 'if' that only members take", rank, name);
    }
    if (cursor->destroyed[statement->family]) {
        return fail_at(error, statement->operation.site, "rank %d uses group '%s' after destroying it", rank, name);
    }
    return true;
}

// The driver's delays take no scale. A stall is mostly GPU work that the profile does not show.
static void add_recorded_delays(const Recorded *recorded, const Cursor *cursor, const Statement *statement,
                                Primitive *primitive) {
    bool on_gpu = statement->activity != ACTIVITY_HOST_COMM && statement->activity != ACTIVITY_NONE;
    primitive->lead = on_gpu ? recorded->launch_lead : 0;
    primitive->latency = time_add(on_gpu ? recorded->dispatch_gap : 0,
                                  time_scale(statement->stall, cursor->scales[on_gpu ? SCALE_COMPUTE : SCALE_CPU]));
}

static StageResult work_stage(Execution *execution, Cursor *cursor, const Statement *statement, Primitive *primitive,
                              Error *error) {
    const Settings *settings = &execution->schedule->settings;
    ScaleKind scale = statement->kind == STMT_CPU ? SCALE_CPU : SCALE_COMPUTE;
    if (statement->operation.kind == OP_OTHER) {
        scale = SCALE_COMM; // Recorded communication whose peers are not known.
    }
    primitive->activity = statement->activity;
    if (statement->kind == STMT_CPU) {
        primitive->kind = statement->activity == ACTIVITY_NONE ? PRIM_DELAY : PRIM_WORK;
        primitive->blocking = true;
    } else {
        primitive->kind = PRIM_WORK;
        primitive->launch = settings->launch;
        primitive->blocking = settings->launch_blocking;
    }
    return cursor_duration(execution, cursor, statement, scale, 0, &primitive->duration, error) ? STAGE_YIELDED
                                                                                                : STAGE_FAILED;
}

static StageResult leave_stage(const Execution *execution, Cursor *cursor, int family, bool drained,
                               Primitive *primitive) {
    Membership membership = schedule_membership(execution->schedule, family, cursor->scope.rank);
    if (membership.group == NONE || cursor->destroyed[family]) {
        return STAGE_EMPTY;
    }
    cursor->destroyed[family] = drained;
    primitive->kind = drained ? PRIM_LEAVE : PRIM_SYNC_GROUP;
    primitive->group = membership.group;
    primitive->member = membership.member;
    return yield_if(!drained || (execution->conditions.resolution.unlucky & OPEN_TEARDOWN));
}

// Two stages for each group: wait for the rank's own work, then leave.
static StageResult destroy_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                                 Primitive *primitive, Error *error) {
    bool all = statement->family == NONE;
    int families = all ? (int)execution->schedule->families.count : 1;
    Membership membership;
    if (stage == 2 * families) {
        return STAGE_OVER;
    }
    if (!all && stage == 0 && !cursor_membership(execution, cursor, statement, &membership, error)) {
        return STAGE_FAILED;
    }
    primitive->blocking = true;
    return leave_stage(execution, cursor, all ? families - 1 - stage / 2 : statement->family, stage % 2, primitive);
}

// A rank that has ended no longer keeps others from destroying a group.
static StageResult ending_stage(const Execution *execution, Cursor *cursor, int stage, Primitive *primitive) {
    const Schedule *schedule = execution->schedule;
    if (stage > 0 && schedule->destroys && stage <= (int)schedule->families.count) {
        return leave_stage(execution, cursor, stage - 1, true, primitive);
    }
    primitive->kind = stage == 0 ? PRIM_SYNC_ALL : PRIM_END;
    return STAGE_YIELDED;
}

static StageResult simple_stage(Execution *execution, Cursor *cursor, const Statement *statement, Primitive *primitive,
                                Error *error) {
    static const PrimitiveKind plain[] = {[STMT_RECORD] = PRIM_RECORD,           [STMT_WAIT_EVENT] = PRIM_STREAM_WAIT,
                                          [STMT_WAIT_STREAM] = PRIM_STREAM_JOIN, [STMT_SYNC_EVENT] = PRIM_SYNC_EVENT,
                                          [STMT_SIGNAL] = PRIM_SIGNAL,           [STMT_AWAIT] = PRIM_AWAIT,
                                          [STMT_STEP] = PRIM_STEP_BEGIN,         [STMT_END_STEP] = PRIM_STEP_END};
    switch (statement->kind) {
    case STMT_COMPUTE:
    case STMT_CPU:
        return work_stage(execution, cursor, statement, primitive, error);
    case STMT_MARK:
        return cursor_mark(execution, cursor, statement->name, primitive);
    case STMT_SYNC:
        primitive->kind = statement->stream == NONE ? PRIM_SYNC_DEVICE : PRIM_SYNC_STREAM;
        return STAGE_YIELDED;
    default:
        primitive->kind = plain[statement->kind];
        primitive->event = primitive->other_stream = statement->name;
        return STAGE_YIELDED;
    }
}

static StageResult statement_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                                   Primitive *primitive, Error *error) {
    primitive->site = statement->operation.site;
    primitive->stream = statement->stream;
    if (execution->schedule->recorded && statement->stream != NONE) {
        add_recorded_delays(&execution->schedule->recorded[cursor->scope.rank], cursor, statement, primitive);
    }
    switch (statement->kind) {
    case STMT_COMMUNICATE:
    case STMT_BATCH:
        return communication_stage(execution, cursor, statement, stage, primitive, error);
    case STMT_WAIT:
        return wait_stage(execution, cursor, statement, stage, primitive);
    case STMT_DESTROY:
        return destroy_stage(execution, cursor, statement, stage, primitive, error);
    case STMT_EXIT:
        return ending_stage(execution, cursor, stage, primitive);
    default:
        return stage ? STAGE_OVER : simple_stage(execution, cursor, statement, primitive, error);
    }
}

static bool steers(StatementKind kind) {
    return kind >= STMT_IF && kind <= STMT_END;
}

static bool next_primitive(void *context, int thread, Primitive *primitive, Error *error) {
    Execution *execution = context;
    Cursor *cursor = &execution->cursors[thread];
    StageResult result = STAGE_EMPTY;
    while (result != STAGE_YIELDED) {
        int at = cursor->at;
        if (cursor->stage == 0 && at < cursor->program.count && !cursor_steer(execution, cursor, &cursor->at, error)) {
            return false;
        }
        if (at < cursor->program.count && steers(cursor->program.statements[at].kind)) {
            continue;
        }
        *primitive = (Primitive){.stream = NONE, .event = NONE};
        if (at == cursor->program.count) {
            result = ending_stage(execution, cursor, cursor->stage++, primitive);
            continue;
        }
        const Statement *statement = &cursor->program.statements[at];
        result = statement_stage(execution, cursor, statement, cursor->stage++, primitive, error);
        if (result == STAGE_FAILED) {
            return false;
        }
        if (result == STAGE_OVER) {
            cursor->at = 1 + (statement->kind == STMT_BATCH ? statement->jump : at);
            cursor->stage = 0;
        }
    }
    if (execution->conditions.probe.active) {
        primitive->launch = 0;
    }
    return true;
}

static void cursor_init(Execution *execution, Cursor *cursor, int thread) {
    const Schedule *schedule = execution->schedule;
    const ThreadInfo *info = &schedule->threads.items[thread];
    cursor->program = schedule->programs.items[thread];
    cursor->loops = arena_new(&execution->arena, Loop, schedule->loop_depth);
    cursor->handles = arena_new(&execution->arena, Handle, schedule->origin == FROM_TEXT ? info->event_count : 0);
    cursor->destroyed = arena_new(&execution->arena, bool, schedule->families.count);
    cursor->scope = (Scope){info->rank, schedule->world, cursor->loops};
    for (int kind = 0; kind < SCALE_COUNT && !execution->conditions.probe.active; kind++) {
        cursor->scales[kind] = settings_scale(&schedule->settings, kind, info->rank);
    }
}

void execution_init(Execution *execution, const Schedule *schedule, Conditions conditions) {
    *execution = (Execution){.schedule = schedule,
                             .conditions = conditions,
                             .workload = {.world = schedule->world,
                                          .groups = schedule->groups.items,
                                          .group_count = (int)schedule->groups.count,
                                          .threads = schedule->threads.items,
                                          .thread_count = (int)schedule->threads.count,
                                          .context = execution,
                                          .next = next_primitive}};
    execution->cursors = arena_new(&execution->arena, Cursor, schedule->threads.count);
    for (size_t i = 0; i < schedule->threads.count; i++) {
        cursor_init(execution, &execution->cursors[i], (int)i);
    }
    execution->placements = arena_new(&execution->arena, Placement, schedule->groups.count);
    for (size_t i = 0; i < schedule->groups.count; i++) {
        const Group *group = &schedule->groups.items[i];
        execution->placements[i] =
            placement_of(&schedule->settings.cluster, group->members, group->size, group->on_host);
    }
}

void execution_free(Execution *execution) {
    arena_free(&execution->arena);
    vec_free(&execution->parts);
}
