// Other buckets for DDP. The recorded all-reduces of a backward pass are taken out, with the host time of their
// launches. New ones are launched where their last gradient was ready, and waited for where their first was needed.
#include "traces/profiles/what_ifs.h"

enum { GLOO_WORKERS = 2 };

// One thread's backward pass: its statements from the first mark to the last.
typedef struct {
    int thread;
    int begin, end;
    int gradients, buckets, launches;
    Time launching;
    const Statement *bucket; // The first, or NULL.
    int group;               // NONE if it has no buckets, or they are not all in one.
    int plan;
} Pass;

// What the members of a group agree on for one pass. As in DDP, the first member decides.
typedef struct {
    int members;
    IntVec ends; // For each bucket, how many gradients there are up to its last.
    Int64Vec sizes;
} BucketPlan;

typedef struct {
    Schedule *schedule;
    int64_t cap;
    VEC(Pass) passes;
    VEC(BucketPlan) plans;
    Map plan_by_key;
    Map buckets_seen; // By group and rank.
    bool estimated;
} Regrouping;

static bool is_mark(const Statement *statement, int name) {
    return statement->kind == STMT_MARK && statement->name == name;
}

static const Statement *statements_of(const Regrouping *regrouping, const Pass *pass) {
    return regrouping->schedule->programs.items[pass->thread].statements;
}

// A bucket closes once it reaches the cap. It is sent as small as the recorded ones were, if a hook compressed them.
static BucketPlan make_plan(Regrouping *regrouping, const Pass *pass) {
    const Statement *statements = statements_of(regrouping, pass);
    BucketPlan plan = {0};
    double held = 0;
    double sent = 0;
    int64_t size = 0;
    int gradients = 0;
    for (const Statement *statement = statements + pass->begin; statement < statements + pass->end; statement++) {
        sent += is_bucket(statement) ? (double)statement->operation.bytes : 0;
        if (!is_mark(statement, MARK_GRADIENT_READY)) {
            continue;
        }
        regrouping->estimated |= statement->operation.dtype == DTYPE_UNKNOWN;
        held += (double)statement->operation.bytes;
        size = time_add(size, statement->operation.bytes);
        if (++gradients == pass->gradients ||
            (regrouping->cap == NONE ? statement->duration > 0 : size >= regrouping->cap)) {
            vec_push(&plan.ends, gradients);
            vec_push(&plan.sizes, size);
            size = 0;
        }
    }
    vec_each (bytes, &plan.sizes) {
        *bytes = time_scale(*bytes, sent > 0 && held > 0 ? sent / held : 1);
    }
    return plan;
}

// The members' passes are the same one if they begin with the same bucket of the group, and are alike.
static void add_pass(Regrouping *regrouping, Pass pass, int first_bucket) {
    uint64_t key = hash_mix(key_of_pair(pass.group, pass.bucket ? first_bucket : (int)regrouping->passes.count)) +
                   key_of_pair(pass.gradients, pass.buckets);
    pass.plan = map_number(&regrouping->plan_by_key, key);
    if ((size_t)pass.plan == regrouping->plans.count) {
        BucketPlan plan = make_plan(regrouping, &pass);
        vec_push(&regrouping->plans, plan);
    }
    regrouping->plans.items[pass.plan].members++;
    vec_push(&regrouping->passes, pass);
}

// Gives how many of the group's buckets the rank had launched before.
static int count_bucket(Regrouping *regrouping, int group, int rank) {
    int before = map_get(&regrouping->buckets_seen, key_of_pair(group, rank)) + 1;
    map_put(&regrouping->buckets_seen, key_of_pair(group, rank), before);
    return before;
}

static void find_passes(Regrouping *regrouping, int thread) {
    const Schedule *schedule = regrouping->schedule;
    const Program *program = &schedule->programs.items[thread];
    int rank = schedule->threads.items[thread].rank;
    Pass pass = {0};
    int first_bucket = 0;
    for (int at = 0; at < program->count; at++) {
        const Statement *statement = &program->statements[at];
        if (is_mark(statement, MARK_GRADIENT_READY)) {
            if (pass.end) {
                add_pass(regrouping, pass, first_bucket);
            }
            pass = pass.end || !pass.gradients ? (Pass){.thread = thread, .begin = at, .group = NONE} : pass;
            pass.gradients++;
            pass.launches += statement->duration > 0;
            pass.launching = time_add(pass.launching, MAX(statement->duration, 0));
        } else if (is_bucket(statement) && !pass.end) {
            int group = group_used_by(schedule, statement, rank);
            int before = count_bucket(regrouping, group, rank);
            first_bucket = pass.bucket ? first_bucket : before;
            pass.group = !pass.bucket || pass.group == group ? group : NONE;
            pass.bucket = pass.bucket ? pass.bucket : statement;
            pass.buckets++;
        } else if (is_mark(statement, MARK_GRADIENT_NEEDED) && pass.gradients) {
            pass.end = at + 1;
        }
    }
    if (pass.end) {
        add_pass(regrouping, pass, first_bucket);
    }
}

// Writes one thread's new program.
typedef struct {
    Regrouping *regrouping;
    ThreadInfo *info;
    Statements program;
    int first_new_stream;

    // Of the present pass.
    const Pass *pass;
    const BucketPlan *plan;
    Statement model; // For its buckets.
    Placement placement;
    double slowness; // Its transfers' recorded time, over their modelled time.
    int first_event;
    int ready, needed, launched, awaited;
    Time time_to_drop;
} Writer;

static Cost bucket_cost(const Writer *writer, int64_t bytes) {
    Schedule *schedule = writer->regrouping->schedule;
    Cost cost = cost_of(&schedule->settings.recorded_on, writer->placement, OP_ALL_REDUCE, bytes);
    rest_on(schedule, cost);
    return cost;
}

// The latency is the model's, unless that would leave too little of the recorded time.
static Time bucket_time(const Writer *writer, int64_t bytes) {
    Cost cost = bucket_cost(writer, bytes);
    return time_add(time_scale(cost.latency, MIN(writer->slowness, 1)), time_scale(cost.transfer, writer->slowness));
}

static void measure_buckets(Writer *writer) {
    const Statement *statements = statements_of(writer->regrouping, writer->pass);
    double recorded = 0;
    double latency = 0;
    double transfer = 0;
    for (int at = writer->pass->begin; at < writer->pass->end; at++) {
        if (is_bucket(&statements[at])) {
            Cost cost = bucket_cost(writer, statements[at].operation.bytes);
            recorded += (double)statements[at].duration;
            latency += (double)cost.latency;
            transfer += (double)cost.transfer;
            writer->model.stall = MIN(writer->model.stall, statements[at].stall);
        }
    }
    writer->slowness =
        recorded > latency + transfer ? (recorded - latency) / MAX(transfer, 1) : recorded / MAX(latency + transfer, 1);
}

static Statement *emit(Writer *writer, StatementKind kind, int stream, int event) {
    vec_push(&writer->program, statement_of(kind, NULL));
    vec_last(&writer->program).stream = stream;
    vec_last(&writer->program).name = event;
    return &vec_last(&writer->program);
}

static void launch_bucket(Writer *writer, Statement *mark) {
    const Pass *pass = writer->pass;
    Statement bucket = writer->model;
    int caller = mark->stream;
    int event = writer->first_event + writer->launched;
    Time launching = mark->duration = MAX(pass->launching / MAX(pass->buckets, MAX(pass->launches, 1)), 1);
    bucket.operation.bytes = writer->plan->sizes.items[writer->launched];
    bucket.duration = bucket_time(writer, bucket.operation.bytes);
    if (writer->placement.on_host) {
        bucket.stream = writer->first_new_stream + writer->launched % GLOO_WORKERS;
    }
    Statement *launch = emit(writer, STMT_CPU, NONE, NONE);
    launch->duration = launching;
    launch->activity = bucket.activity == ACTIVITY_HOST_COMM ? ACTIVITY_HOST_COMPUTE : ACTIVITY_NONE;
    if (caller != NONE) {
        emit(writer, STMT_RECORD, caller, event);
        emit(writer, STMT_WAIT_EVENT, bucket.stream, event);
    }
    vec_push(&writer->program, bucket);
    emit(writer, STMT_RECORD, bucket.stream, event);
    writer->launched++;
}

static void await_buckets(Writer *writer, int caller, int gradients) {
    const int *ends = writer->plan->ends.items;
    for (; writer->awaited < writer->launched && (!writer->awaited || ends[writer->awaited - 1] < gradients);
         writer->awaited++) {
        bool blocks_host = writer->placement.on_host || caller == NONE;
        emit(writer, blocks_host ? STMT_SYNC_EVENT : STMT_WAIT_EVENT, blocks_host ? NONE : caller,
             writer->first_event + writer->awaited);
    }
}

// Whatever waited for an old bucket now waits for an event that is never recorded, which does nothing.
static void rewrite(Writer *writer, const Statement *old, bool is_last) {
    bool records_bucket = old->kind == STMT_RECORD && is_bucket(old - 1) && old->stream == old[-1].stream;
    if (is_bucket(old) || records_bucket) {
        return;
    }
    vec_push(&writer->program, *old);
    Statement *statement = &vec_last(&writer->program);
    if (old->kind == STMT_CPU) {
        Time dropped = MIN(writer->time_to_drop, old->duration);
        statement->duration -= dropped;
        writer->time_to_drop -= dropped;
    } else if (is_mark(old, MARK_GRADIENT_READY)) {
        writer->time_to_drop = MAX(old->duration, 0);
        statement->duration = 0;
        if (++writer->ready == writer->plan->ends.items[writer->launched]) {
            launch_bucket(writer, statement);
        }
    } else if (is_mark(old, MARK_GRADIENT_NEEDED)) {
        await_buckets(writer, old->stream, is_last ? INT32_MAX : ++writer->needed);
    }
}

// In a world of one, NCCL launches nothing.
static Statement first_bucket_of_its_kind(Writer *writer) {
    Schedule *schedule = writer->regrouping->schedule;
    Statement bucket = statement_of(STMT_COMMUNICATE, NULL);
    if (!schedule->families.count) {
        int group = schedule_add_group(schedule, "world", &(IntVec){.items = (int[]){0}, .count = 1}, false);
        schedule_enrol(schedule, schedule_add_family(schedule, ""), group);
    }
    bucket.operation = (Operation){.kind = OP_ALL_REDUCE, .peer = NONE, .label = LABEL_BUCKET};
    bucket.family = 0;
    bucket.stream = writer->first_new_stream;
    bucket.awaits = AWAITS_ALL;
    bucket.activity = ACTIVITY_COMM;
    return bucket;
}

static void rewrite_pass(Writer *writer, const Pass *pass) {
    const Schedule *schedule = writer->regrouping->schedule;
    const Statement *statements = statements_of(writer->regrouping, pass);
    writer->pass = pass;
    writer->plan = &writer->regrouping->plans.items[pass->plan];
    writer->model = pass->bucket ? *pass->bucket : first_bucket_of_its_kind(writer);
    const Group *group = &schedule->groups.items[group_used_by(schedule, &writer->model, writer->info->rank)];
    writer->placement = true_placement(&schedule->settings.recorded_on, group);
    writer->first_event = writer->info->event_count;
    writer->info->event_count += (int)writer->plan->ends.count;
    writer->ready = writer->needed = writer->launched = writer->awaited = 0;
    measure_buckets(writer);
    for (int at = pass->begin; at < pass->end; at++) {
        rewrite(writer, &statements[at], at + 1 == pass->end);
    }
}

// Otherwise some member lacks the pass or one of its buckets, and new ones would not meet.
static bool is_shared(const Regrouping *regrouping, const Pass *pass) {
    const Schedule *schedule = regrouping->schedule;
    if (pass->group == NONE) {
        return !pass->bucket && schedule->world == 1;
    }
    return regrouping->plans.items[pass->plan].members == schedule->groups.items[pass->group].size;
}

// Gives how many of its passes were regrouped.
static int rewrite_thread(Regrouping *regrouping, int thread, ThreadInfo *info) {
    Schedule *schedule = regrouping->schedule;
    Program *program = &schedule->programs.items[thread];
    Writer writer = {.regrouping = regrouping, .info = info, .first_new_stream = info->stream_count};
    int regrouped = 0;
    int at = 0;
    vec_each (pass, &regrouping->passes) {
        if (pass->thread != thread || !is_shared(regrouping, pass)) {
            continue;
        }
        for (; at < pass->begin; at++) {
            vec_push(&writer.program, program->statements[at]);
        }
        rewrite_pass(&writer, pass);
        at = pass->end;
        regrouped++;
    }
    for (; regrouped && at < program->count; at++) {
        vec_push(&writer.program, program->statements[at]);
    }
    if (regrouped) {
        *program = schedule_share_program(schedule, &writer.program);
        info->stream_count += GLOO_WORKERS;
    }
    vec_free(&writer.program);
    return regrouped;
}

static size_t rewrite_threads(Regrouping *regrouping) {
    Schedule *schedule = regrouping->schedule;
    // A rank's threads share its streams and events.
    ThreadInfo *of_rank = memory_zeroed((size_t)schedule->world, sizeof *of_rank);
    size_t regrouped = 0;
    vec_each (thread, &schedule->threads) {
        of_rank[thread->rank] = *thread;
    }
    for (int thread = 0; thread < (int)schedule->threads.count; thread++) {
        regrouped += (size_t)rewrite_thread(regrouping, thread, &of_rank[schedule->threads.items[thread].rank]);
    }
    vec_each (thread, &schedule->threads) {
        thread->stream_count = of_rank[thread->rank].stream_count;
        thread->event_count = of_rank[thread->rank].event_count;
    }
    free(of_rank);
    return regrouped;
}

bool regroup_buckets(Schedule *schedule, int64_t cap, Error *error) {
    Regrouping regrouping = {.schedule = schedule, .cap = cap};
    for (int thread = 0; thread < (int)schedule->threads.count; thread++) {
        find_passes(&regrouping, thread);
    }
    size_t passes = regrouping.passes.count;
    size_t regrouped = rewrite_threads(&regrouping);
    if (regrouped && regrouped < passes) {
        schedule_note(schedule,
                      "%zu of the ranks' %zu backward passes keep their buckets, since not all ranks show "
                      "them whole.",
                      passes - regrouped, passes);
    }
    if (regrouping.estimated && cap != NONE) {
        schedule_note(schedule, "The gradients' sizes were estimated from their buckets'. Profile with "
                                "record_shapes=True to have them exactly.");
    }
    vec_each (plan, &regrouping.plans) {
        vec_free(&plan->ends);
        vec_free(&plan->sizes);
    }
    vec_free(&regrouping.plans);
    vec_free(&regrouping.passes);
    map_free(&regrouping.plan_by_key);
    map_free(&regrouping.buckets_seen);
    return regrouped || cap == NONE ||
           fail(error, "bucket_cap",
                "the profiles show no whole backward pass of DistributedDataParallel with its buckets' sizes, so there "
                "is nothing to regroup; profile whole steps, with CPU activity and record_shapes=True");
}
