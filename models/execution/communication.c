// The primitives behind collectives, messages, batches and waits.
#include "models/costs/sharing.h"
#include "models/execution/cursor.h"

// PyTorch's barrier on NCCL is an all-reduce of one float.
enum { NCCL_BARRIER_BYTES = 4 };

static bool evaluate_peer(const Execution *execution, const Cursor *cursor, const Statement *statement, int family,
                          Operation *operation, int *place, Error *error) {
    const Schedule *schedule = execution->schedule;
    const Expr *formula = statement->formulas->peer;
    int rank = cursor->scope.rank;
    int64_t peer = 0;
    if (!expr_whole(formula, &cursor->scope, &peer, error)) {
        return false;
    }
    if (peer < 0 || peer >= schedule->world) {
        return fail_at(error, &formula->site, "on rank %d this is %lld, but the ranks are 0 to %d", rank,
                       (long long)peer, schedule->world - 1);
    }
    Membership membership = schedule_membership(schedule, family, (int)peer);
    if (membership.group != schedule_membership(schedule, family, rank).group) {
        return fail_at(error, &formula->site, "rank %lld is not in rank %d's group '%s'; ranks are always global ranks",
                       (long long)peer, rank, schedule->families.items[family].name);
    }
    operation->peer = (int)peer;
    *place = membership.member;
    return true;
}

// `outer` is the statement itself, or the batch that it is in.
static bool add_written_part(Execution *execution, Cursor *cursor, const Statement *outer, const Statement *statement,
                             Membership own, Primitive *primitive, Error *error) {
    const Settings *settings = &execution->schedule->settings;
    const Formulas *formulas = statement->formulas;
    Placement placement = execution->placements[own.group];
    Part part = {.operation = statement->operation};
    Operation *operation = &part.operation;
    int root = NONE;
    if ((formulas->amount && !expr_size(formulas->amount, &cursor->scope, &operation->bytes, error)) ||
        (formulas->peer && !evaluate_peer(execution, cursor, statement, outer->family, operation, &root, error))) {
        return false;
    }
    if (operation->kind == OP_BARRIER && !placement.on_host) {
        operation->bytes = NCCL_BARRIER_BYTES;
    }
    if (is_message(operation->kind)) {
        if (operation->peer == cursor->scope.rank && outer == statement) {
            return fail_at(error, &formulas->peer->site, "rank %d names itself; only a batch can send to its own rank",
                           operation->peer);
        }
        placement =
            placement_of(&settings->cluster, (int[]){cursor->scope.rank, operation->peer}, 2, placement.on_host);
    }
    operation->label = operation->label ? operation->label : outer->operation.label;
    apply_finishing_rules(settings, execution->conditions.resolution, placement, own.member, root, &part);
    Cost cost = cost_remembered(&execution->costs, &settings->cluster, placement, operation->kind,
                                settings_wire_bytes(settings, operation));
    if (!formulas->time && !outer->formulas->time && placement.ranks > 1) {
        part.cost_grade = (uint8_t)(1 + cost.basis);
        part.intensity = intensity_of(cost);
    }
    if (!cursor_duration(execution, cursor, formulas->time ? statement : outer, SCALE_COMM,
                         time_add(cost.latency, cost.transfer), &part.cost, error)) {
        return false;
    }
    vec_push(&execution->parts, part);
    return cursor_add_uses(execution, cursor, statement, primitive, error);
}

static bool add_batch_parts(Execution *execution, Cursor *cursor, const Statement *batch, Membership own,
                            Primitive *primitive, Error *error) {
    enum { BATCH_LIMIT = 4 * WORLD_LIMIT };
    for (int at = cursor->place.at + 1; at < batch->jump;) {
        const Statement *statement = &cursor->program.statements[at];
        if (!cursor_steer(execution, cursor, &at, error)) {
            return false;
        }
        if (statement->kind != STMT_COMMUNICATE) {
            continue;
        }
        if (execution->parts.count == BATCH_LIMIT) {
            return fail_at(error, batch->operation.site, "this batch has more than %d parts, which is the limit",
                           BATCH_LIMIT);
        }
        if (!add_written_part(execution, cursor, batch, statement, own, primitive, error)) {
            return false;
        }
        at++;
    }
    return true;
}

// A profile has already shown how the open points went, and on which stream everything ran.
static bool add_recorded_part(Execution *execution, Cursor *cursor, const Statement *statement, Membership own,
                              Primitive *primitive, Error *error) {
    const Group *group = &execution->schedule->groups.items[own.group];
    Part part = {.operation = recorded_operation(statement, group, cursor->scope.rank),
                 .needs = statement->awaits >= 0 ? statement->awaits : NEEDS_ALL,
                 .buffered = statement->awaits == AWAITS_NOBODY};
    part.intensity = recorded_intensity(&execution->schedule->settings.cluster, &execution->costs, group,
                                        execution->placements[own.group], &part.operation);
    primitive->activity = statement->activity;
    if (!cursor_duration(execution, cursor, statement, SCALE_COMM, 0, &part.cost, error)) {
        return false;
    }
    vec_push(&execution->parts, part);
    return true;
}

static void add_to_handle(Cursor *cursor, const Statement *statement, bool on_host, Primitive *primitive) {
    Handle *handle = &cursor->handles[statement->name];
    if (handle->waited) {
        *handle = (Handle){0};
    }
    handle->used[on_host] = true;
    if (statement->operation.kind == OP_BARRIER && !on_host) {
        handle->has_gpu_barrier = true;
        handle->barrier_family_plus_one = statement->family + 1;
    }
    primitive->event = statement->name + on_host;
}

// Everything but the handle.
static StageResult describe(Execution *execution, Cursor *cursor, const Statement *statement, Primitive *primitive,
                            Error *error) {
    const Schedule *schedule = execution->schedule;
    Membership own;
    if (!cursor_membership(execution, cursor, statement, &own, error)) {
        return STAGE_FAILED;
    }
    const Group *group = &schedule->groups.items[own.group];
    bool batched = statement->kind == STMT_BATCH;
    bool added = false;
    execution->parts.count = 0;
    primitive->async = statement->name != NONE;
    if (statement->formulas) {
        apply_communicator_rules(&schedule->settings, execution->conditions.resolution, group,
                                 !batched && is_message(statement->operation.kind), primitive);
        added = batched ? add_batch_parts(execution, cursor, statement, own, primitive, error)
                        : add_written_part(execution, cursor, statement, statement, own, primitive, error);
    } else {
        added = add_recorded_part(execution, cursor, statement, own, primitive, error);
    }
    if (!added) {
        return STAGE_FAILED;
    }

    primitive->kind = PRIM_COMMUNICATE;
    primitive->group = own.group;
    primitive->member = own.member;
    primitive->parts = execution->parts.items;
    primitive->part_count = (int)execution->parts.count;
    primitive->timeout = settings_timeout(&schedule->settings, group->on_host);
    return yield_if(primitive->part_count > 0);
}

// With threads, what blocks the host is a step of its own, since another thread can issue work meanwhile.
static StageResult set_up(Execution *execution, Cursor *cursor, const Statement *statement, Primitive *primitive,
                          Error *error) {
    if (!execution->schedule->slots.count || execution->schedule->settings.init == INIT_WARM) {
        return STAGE_EMPTY;
    }
    StageResult result = describe(execution, cursor, statement, primitive, error);
    primitive->kind = PRIM_SET_UP;
    primitive->launch = 0;
    primitive->use_count = 0;
    return result == STAGE_YIELDED ? yield_if(primitive->sets_up || primitive->connects) : result;
}

static StageResult issue(Execution *execution, Cursor *cursor, const Statement *statement, Primitive *primitive,
                         Error *error) {
    StageResult result = describe(execution, cursor, statement, primitive, error);
    if (result != STAGE_FAILED && primitive->async) {
        add_to_handle(cursor, statement, execution->placements[primitive->group].on_host, primitive);
    }
    if (execution->schedule->slots.count) {
        primitive->sets_up = primitive->connects = false;
    }
    return result;
}

static StageResult wait_for_barrier(const Execution *execution, const Cursor *cursor, Primitive *primitive) {
    BarrierWait wait = barrier_wait(&execution->schedule->settings, cursor->scope.rank);
    primitive->kind = wait == BARRIER_WAITS_FOR_DEVICE ? PRIM_SYNC_DEVICE : PRIM_SYNC_STREAM;
    return yield_if(wait != BARRIER_WAITS_FOR_NOTHING);
}

static bool is_gpu_barrier(const Execution *execution, const Cursor *cursor, const Statement *statement) {
    if (statement->operation.kind != OP_BARRIER || !statement->formulas) {
        return false;
    }
    int group = schedule_membership(execution->schedule, statement->family, cursor->scope.rank).group;
    return group != NONE && !execution->placements[group].on_host;
}

// A host that is late for a barrier is late for its set-up too.
enum { REACH_BARRIER, SET_UP, FORGET_GPU_WORK, FORGET_HOST_WORK, ISSUE, AWAIT_BARRIER, LEAVE_BARRIER };

bool communication_needs_turn(const Execution *execution, const Cursor *cursor, const Statement *statement, int stage) {
    return stage == FORGET_GPU_WORK ||
           (stage == AWAIT_BARRIER && statement->name == NONE && is_gpu_barrier(execution, cursor, statement));
}

StageResult communication_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                                Primitive *primitive, Error *error) {
    bool barrier = is_gpu_barrier(execution, cursor, statement);
    bool async = statement->name != NONE;
    if (stage == 0 && !barrier && !execution->schedule->slots.count &&
        !(async && cursor->handles[statement->name].waited)) {
        stage = ISSUE;
        cursor->place.stage = ISSUE + 1;
    }
    switch (stage) {
    case SET_UP:
        return set_up(execution, cursor, statement, primitive, error);
    case FORGET_GPU_WORK:
    case FORGET_HOST_WORK:
        primitive->kind = PRIM_FORGET;
        primitive->event = statement->name + stage - FORGET_GPU_WORK;
        return yield_if(async && cursor->handles[statement->name].waited);
    case REACH_BARRIER:
        return barrier ? cursor_mark(execution, cursor, barrier_mark(execution->schedule, statement->family, false),
                                     primitive)
                       : STAGE_EMPTY;
    case ISSUE:
        return issue(execution, cursor, statement, primitive, error);
    case AWAIT_BARRIER:
        return barrier && !async ? wait_for_barrier(execution, cursor, primitive) : STAGE_OVER;
    case LEAVE_BARRIER:
        return cursor_mark(execution, cursor, barrier_mark(execution->schedule, statement->family, true), primitive);
    default:
        return STAGE_OVER;
    }
}

StageResult wait_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                       Primitive *primitive) {
    enum { WAIT_FOR_GPU_WORK, WAIT_FOR_HOST_WORK, WAIT_FOR_BARRIER, PASS_BARRIER };
    Handle *handle = &cursor->handles[statement->name];
    int family = handle->barrier_family_plus_one - 1;
    switch (stage) {
    case WAIT_FOR_GPU_WORK:
    case WAIT_FOR_HOST_WORK:
        handle->waited = true;
        primitive->kind = stage == WAIT_FOR_GPU_WORK ? PRIM_STREAM_WAIT : PRIM_SYNC_EVENT;
        primitive->event = statement->name + stage;
        return yield_if(handle->used[stage]);
    case WAIT_FOR_BARRIER:
        return handle->has_gpu_barrier ? wait_for_barrier(execution, cursor, primitive) : STAGE_OVER;
    case PASS_BARRIER:
        handle->barrier_family_plus_one = 0;
        return family == NONE
                   ? STAGE_OVER
                   : cursor_mark(execution, cursor, barrier_mark(execution->schedule, family, true), primitive);
    default:
        return STAGE_OVER;
    }
}
