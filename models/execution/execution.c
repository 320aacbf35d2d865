#include "models/execution/cursor.h"

bool cursor_duration(Execution *execution, Cursor *cursor, const Statement *statement, ScaleKind scale, Time otherwise,
                     Time *duration, Error *error) {
    Value time = {.whole = statement->duration == NONE ? otherwise : statement->duration};
    if (statement->formulas && statement->formulas->time &&
        !expr_time(statement->formulas->time, &cursor->scope, &time, error)) {
        return false;
    }
    if (!time.spread) {
        *duration = time_scale(time.whole, cursor->scales[scale]);
        return true;
    }
    DrawnTime drawn = {time.whole, time.spread, scale, (int)execution->parts.count};
    if (execution->chances) {
        vec_push(&execution->chances->times, drawn);
    }
    *duration = draw_time(&execution->conditions.draws, cursor, &drawn);
    return true;
}

StageResult cursor_mark(const Execution *execution, Cursor *cursor, int mark, Primitive *primitive) {
    const Witness *witness = execution->conditions.witness;
    primitive->kind = PRIM_MARK;
    primitive->event = mark;
    if (witness && witness->late.rank == cursor->scope.rank && witness->late.mark == mark &&
        ++main_cursor(cursor)->late_passes >= witness->late.pass) {
        // The rank's other threads must not pass the mark in its place.
        int64_t since = main_cursor(cursor)->late_passes - witness->late.pass;
        primitive->duration = since < (int64_t)MAX(execution->schedule->slots.count, 1) ? witness->late.delay : 0;
    }
    return yield_if(execution->conditions.shows_marks || primitive->duration);
}

bool cursor_add_uses(Execution *execution, const Cursor *cursor, const Statement *statement, Primitive *primitive,
                     Error *error) {
    const Formulas *formulas = statement->formulas;
    for (int i = 0; execution->conditions.shows_buffers && formulas && i < formulas->use_count; i++) {
        const BufferFormula *formula = &formulas->uses[i];
        BufferUse use = {.end = INT64_MAX,
                         .site = statement->operation.site,
                         .part = (int)execution->parts.count * (statement->kind == STMT_COMMUNICATE),
                         .buffer = formula->buffer,
                         .writes = formula->writes};
        if (formula->first && (!expr_whole(formula->first, &cursor->scope, &use.first, error) ||
                               !expr_whole(formula->end, &cursor->scope, &use.end, error))) {
            return false;
        }
        if (use.first < 0 || use.end < use.first) {
            return fail_at(error, &formula->first->site,
                           "on rank %d this range is %lld:%lld; it must start at 0 or "
                           "above, and not end before that",
                           cursor->scope.rank, (long long)use.first, (long long)use.end);
        }
        execution->uses.count = primitive->use_count++;
        vec_push(&execution->uses, use);
        primitive->uses = execution->uses.items;
    }
    return true;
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
    bool sound = cursor_duration(execution, cursor, statement, scale, 0, &primitive->duration, error) &&
                 cursor_add_uses(execution, cursor, statement, primitive, error);
    return sound ? STAGE_YIELDED : STAGE_FAILED;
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

// The main thread ends last, and with it the rank, which then no longer keeps others from destroying a group.
static StageResult ending_stage(const Execution *execution, Cursor *cursor, int stage, Primitive *primitive) {
    enum { JOIN_THREADS, DRAIN, LEAVE_FIRST_GROUP };
    const Schedule *schedule = execution->schedule;
    if (release_a_lock(cursor, primitive)) {
        cursor->place.stage = 0;
        return STAGE_YIELDED;
    }
    if (cursor->slot == 0 && stage < LEAVE_FIRST_GROUP) {
        primitive->kind = stage == JOIN_THREADS ? PRIM_JOIN : PRIM_SYNC_ALL;
        return yield_if(stage == DRAIN || schedule->slots.count);
    }
    if (cursor->slot == 0 && schedule->destroys && stage - LEAVE_FIRST_GROUP < (int)schedule->families.count) {
        return leave_stage(execution, cursor, stage - LEAVE_FIRST_GROUP, true, primitive);
    }
    primitive->kind = PRIM_END;
    return STAGE_YIELDED;
}

static StageResult simple_stage(Execution *execution, Cursor *cursor, const Statement *statement, Primitive *primitive,
                                Error *error) {
    static const PrimitiveKind plain[] = {[STMT_RECORD] = PRIM_RECORD,
                                          [STMT_WAIT_EVENT] = PRIM_STREAM_WAIT,
                                          [STMT_WAIT_STREAM] = PRIM_STREAM_JOIN,
                                          [STMT_SYNC_EVENT] = PRIM_SYNC_EVENT,
                                          [STMT_SIGNAL] = PRIM_SIGNAL,
                                          [STMT_AWAIT] = PRIM_AWAIT,
                                          [STMT_STEP] = PRIM_STEP_BEGIN,
                                          [STMT_END_STEP] = PRIM_STEP_END,
                                          [STMT_ALLOC] = PRIM_ALLOC,
                                          [STMT_FREE] = PRIM_FREE,
                                          [STMT_RECORD_STREAM] = PRIM_RECORD_STREAM};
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
    case STMT_THREAD:
    case STMT_JOIN:
    case STMT_LOCK:
    case STMT_UNLOCK:
        return thread_stage(execution, cursor, statement, stage, primitive);
    case STMT_EXIT:
    case STMT_END_THREAD:
        return ending_stage(execution, cursor, stage, primitive);
    default:
        return stage ? STAGE_OVER : simple_stage(execution, cursor, statement, primitive, error);
    }
}

static StageResult fault_stage(const Execution *execution, Cursor *cursor, Primitive *primitive) {
    int at = cursor->place.at;
    cursor_meet_faults(execution, cursor, &primitive->duration);
    cursor->place.met_faults = cursor->place.at == at;
    primitive->kind = PRIM_DELAY;
    primitive->blocking = true;
    return yield_if(primitive->duration);
}

static bool steers(StatementKind kind) {
    return kind >= STMT_IF && kind <= STMT_END;
}

static bool next_primitive(void *context, int thread, Primitive *primitive, Error *error) {
    Execution *execution = context;
    Cursor *cursor = &execution->cursors[thread];
    Place *place = &cursor->place;
    StageResult result = STAGE_EMPTY;
    while (result != STAGE_YIELDED) {
        int at = place->at;
        const Statement *statement = at < cursor->program.count ? &cursor->program.statements[at] : NULL;
        if (statement && place->stage == 0 && !cursor_steer(execution, cursor, &place->at, error)) {
            return false;
        }
        if (place->at != at || (statement && statement->kind == STMT_END_LOOP)) {
            continue;
        }
        *primitive = (Primitive){.stream = NONE, .event = NONE};
        if (!statement) {
            result = ending_stage(execution, cursor, place->stage++, primitive);
            continue;
        }
        primitive->site = statement->operation.site;
        if (steers(statement->kind)) {
            primitive->kind = PRIM_CHOOSE;
            return true;
        }
        if (execution->schedule->fault_count && !place->met_faults) {
            result = fault_stage(execution, cursor, primitive);
            continue;
        }
        place->has_turn =
            execution->schedule->slots.count && !place->has_turn && needs_turn(execution, cursor, statement);
        if (place->has_turn) {
            cursor_turn(execution, cursor, primitive);
            return true;
        }
        result = statement_stage(execution, cursor, statement, place->stage++, primitive, error);
        if (result == STAGE_FAILED) {
            return false;
        }
        if (result == STAGE_OVER) {
            cursor_pass(cursor, statement);
        }
    }
    return true;
}

static void cursor_init(Execution *execution, Cursor *cursor, int thread) {
    const Schedule *schedule = execution->schedule;
    const ThreadInfo *info = &schedule->threads.items[thread];
    Arena *arena = &execution->arena;
    cursor->program = schedule->programs.items[thread];
    cursor->loops = arena_new(arena, Loop, schedule->loop_depth);
    cursor->stored = arena_new(arena, int64_t, schedule->stores.count);
    cursor->choice_passes = arena_new(arena, int64_t, schedule->choices.count);
    cursor->scope = (Scope){info->rank, schedule->world, cursor->loops, cursor->stored};
    if (info->dormant) {
        cursor->slot = cursor[-1].slot + 1;
        cursor->handles = cursor[-1].handles;
        cursor->destroyed = cursor[-1].destroyed;
    } else {
        cursor->handles = arena_new(arena, Handle, schedule->origin == FROM_TEXT ? info->event_count : 0);
        cursor->destroyed = arena_new(arena, bool, schedule->families.count);
    }
    cursor->draw_key = key_of_drawer(&execution->conditions.draws, key_of_pair(cursor->slot, info->rank));
    bool has_sibling = thread && info[-1].rank == info->rank;
    cursor->fault_points = has_sibling ? cursor[-1].fault_points : arena_new(arena, int64_t, schedule->fault_count);
    for (int kind = 0; kind < SCALE_COUNT; kind++) {
        cursor->scales[kind] = settings_scale(&schedule->settings, kind, info->rank);
    }
}

void execution_init(Execution *execution, const Schedule *schedule, Conditions conditions) {
    *execution = (Execution){.schedule = schedule,
                             .conditions = conditions,
                             .weight = 1,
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
    execution->draws_made = arena_new(&execution->arena, int64_t, schedule->choices.count);
    execution->shared_passes = arena_new(&execution->arena, int64_t, schedule->choices.count);
    execution->shared_options = arena_new(&execution->arena, Bytes, schedule->choices.count);
    execution->placements = arena_new(&execution->arena, Placement, schedule->groups.count);
    for (size_t i = 0; i < schedule->groups.count; i++) {
        const Group *group = &schedule->groups.items[i];
        execution->placements[i] =
            placement_of(&schedule->settings.cluster, group->members, group->size, group->on_host);
    }
}

void execution_free(Execution *execution) {
    for (size_t choice = 0; choice < execution->schedule->choices.count; choice++) {
        vec_free(&execution->shared_options[choice]);
    }
    arena_free(&execution->arena);
    vec_free(&execution->parts);
    vec_free(&execution->uses);
}
